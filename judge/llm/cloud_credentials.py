"""Check that Bedrock or Vertex will find credentials, before its SDK looks for them.

With none in the environment or in files, both SDKs ask the machine's metadata service, and would
spend the money of whatever account it runs in. That takes the setting `cloud_identity`.
"""

import importlib.util
import os
from pathlib import Path

from judge.core.errors import InputError
from judge.llm.models import Model

_OR_THE_MACHINE = "To use this machine's own identity, set `cloud_identity: true` in the config."


def require_aws(model: Model) -> None:
    _require_extra("boto3", model)
    import botocore.session

    if model.cloud_identity:
        return
    chain = botocore.session.Session().get_component("credential_provider")
    for from_the_machine in ("container-role", "iam-role"):
        chain.remove(from_the_machine)
    if chain.load_credentials() is None:
        raise InputError(
            f"The judge {model} needs credentials. Set AWS_BEARER_TOKEN_BEDROCK, AWS_PROFILE, or "
            f"AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. {_OR_THE_MACHINE}"
        )


def aws_region(model: Model) -> str:
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    if not region and importlib.util.find_spec("boto3"):
        import botocore.session

        region = botocore.session.Session().get_config_variable("region")
    if not region:
        raise InputError(f"The judge {model} needs a region. Set the variable AWS_REGION.")
    return region


def require_google(model: Model) -> None:
    _require_extra("google.auth", model)
    named = os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")
    if named and not Path(named).is_file():
        raise InputError(f"GOOGLE_APPLICATION_CREDENTIALS names {named}, which is no file.")
    if not (named or model.cloud_identity or _gcloud_login().is_file()):
        raise InputError(
            f"The judge {model} needs credentials. Run `gcloud auth application-default login`, "
            "or set GOOGLE_APPLICATION_CREDENTIALS or CLOUDSDK_AUTH_ACCESS_TOKEN. "
            + _OR_THE_MACHINE
        )


def google_project(model: Model) -> str:
    for variable in ("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT"):
        if project := os.environ.get(variable):
            return project
    raise InputError(
        f"The judge {model} needs a project. Set the variable ANTHROPIC_VERTEX_PROJECT_ID."
    )


def _gcloud_login() -> Path:
    from google.auth import _cloud_sdk

    return Path(_cloud_sdk.get_application_default_credentials_path())  # type: ignore[no-untyped-call]


def _require_extra(module: str, model: Model) -> None:
    try:
        importlib.import_module(module)
    except ImportError:
        extra, variable = model.provider, model.traits.key_variables[0]
        raise InputError(
            f"Without {variable}, {model} needs the {extra} extra. "
            f'In judge\'s folder: pip install ".[{extra}]"'
        ) from None
