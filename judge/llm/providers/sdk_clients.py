"""Make the OpenAI or Anthropic SDK client for each service that hosts a model."""

import importlib.util
import os
import re
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from judge.core.errors import InputError
from judge.llm.models import Key, Model
from judge.llm.sent_keys import remember_key, without_keys

CONNECT_SECONDS = 10

_NETWORK_VARIABLES = ("ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR")

_OR_THE_MACHINE = "To use this machine's own identity, set `cloud_identity: true` in the config."


def make_client(model: Model, key: Key) -> Any:
    """Make the client that the model's provider registered, or raise `InputError`."""
    remember_key(key)
    make = resolve_name(model.traits.sdk_client)
    try:
        client = make(model, key)
    except InputError:
        raise
    except Exception as error:  # the SDKs pass on whatever their libraries raise
        raise InputError(f"The judge {model} can't be set up: {without_keys(str(error))}") from None
    if not model.is_local:
        _refuse_socks(client.base_url.scheme, client.base_url.host)
    return client


def _refuse_socks(scheme: str, host: str) -> None:
    """Refuse a SOCKS proxy. The SDKs would speak HTTP to it, and fail without saying why."""
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    kind = scheme if scheme in proxies else "all"
    if proxies.get(kind, "").startswith("socks") and not proxy_bypass(host):
        raise InputError(
            f"{kind.upper()}_PROXY names a SOCKS proxy, which judge can't use. Name an HTTP proxy "
            f"in {scheme.upper()}_PROXY, or add {host} to NO_PROXY."
        )


def openai_client(model: Model, key: Key) -> Any:
    """Make a client for OpenAI, or for a server that imitates it."""
    import openai

    url, query = _split(model.base_url or "https://api.openai.com/v1")
    headers = {}
    if not (model.traits.openai_fields or model.borrows(key)):
        headers = _without_openai_headers(openai) | {"Authorization": f"Bearer {key.value}"}
    return openai.AsyncOpenAI(
        api_key=key.value,
        base_url=url,
        default_query=query,
        default_headers=headers,
        **_transport(openai, model),
    )


def azure_client(model: Model, key: Key) -> Any:
    """Make a client for Azure OpenAI.

    A dated API version takes the deployment in the path; the v1 API takes it as the model.
    """
    import openai

    url, query = _split(model.base_url or "")
    resource = re.sub(r"/openai(/v1|/deployments/.*)?$", "", url)
    usual = None if url.endswith("/v1") else os.environ.get("OPENAI_API_VERSION")
    version = query.pop("api-version", None) or usual or "v1"
    route = f"deployments/{model.name}" if version[0].isdigit() else "v1"
    headers, token = _without_openai_headers(openai), key.variable == "AZURE_OPENAI_AD_TOKEN"
    headers |= {"Authorization": f"Bearer {key.value}"} if token else {"api-key": key.value}
    return openai.AsyncAzureOpenAI(
        base_url=f"{resource}/openai/{route}",
        api_version=version,
        api_key=None if token else key.value,
        azure_ad_token=key.value if token else None,
        default_query=query,
        default_headers=headers,
        **_transport(openai, model),
    )


def anthropic_client(model: Model, key: Key) -> Any:
    """Make a client for Anthropic's own API."""
    import anthropic

    url, query = _split(model.base_url or "https://api.anthropic.com")
    return anthropic.AsyncAnthropic(
        api_key=key.value, base_url=url, default_query=query, **_transport(anthropic, model)
    )


def bedrock_client(model: Model, key: Key) -> Any:
    """Make a client for Claude on Amazon Bedrock, with a key or with AWS credentials."""
    import anthropic

    if not key.variable:
        _require_aws(model)
    return anthropic.AsyncAnthropicBedrock(
        api_key=key.value if key.variable else None,
        aws_region=_aws_region(model),
        base_url=model.base_url,
        **_transport(anthropic, model),
    )


def vertex_client(model: Model, key: Key) -> Any:
    """Make a client for Claude on Google's Vertex AI, with a token or with Google credentials."""
    import anthropic

    if not key.variable:
        _require_google(model)
    return anthropic.AsyncAnthropicVertex(
        access_token=key.value if key.variable else None,
        project_id=_google_project(model),
        region=os.environ.get("CLOUD_ML_REGION") or "global",
        base_url=model.base_url,
        **_transport(anthropic, model),
    )


def _split(url: str) -> tuple[str, dict[str, str]]:
    """Split a base URL from its query, and drop a final /chat/completions.

    The SDKs append their own path to whatever they are given.
    """
    parts = urlsplit(url)
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return parts._replace(path=path, query="", fragment="").geturl(), dict(parse_qsl(parts.query))


def _without_openai_headers(sdk: Any) -> dict[str, Any]:
    """Return overrides that omit the OpenAI headers which the SDK takes from the environment."""
    lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    names = [line.partition(":")[0].strip() for line in lines if ":" in line]
    return dict.fromkeys([*names, "OpenAI-Organization", "OpenAI-Project"], sdk.Omit())


def _transport(sdk: Any, model: Model) -> dict[str, Any]:
    """Return the options that every client gets. Retries are off, since we do our own."""
    try:
        # The embedded judge's files must not go through a proxy named in the environment.
        http_client = sdk.DefaultAioHttpClient(trust_env=not model.is_local)
    except Exception as error:
        named = [name for name in os.environ if name.upper() in _NETWORK_VARIABLES]
        raise InputError(
            f"No connection can be made with {' and '.join(sorted(named)) or 'this environment'} "
            f"as set: {error}. A proxy must be http:// or https://, and a certificate file must "
            "exist. Correct the variable, or unset it."
        ) from None
    timeout = sdk.Timeout(model.timeout, connect=CONNECT_SECONDS)
    return {"max_retries": 0, "timeout": timeout, "http_client": http_client}


def _require_aws(model: Model) -> None:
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


def _aws_region(model: Model) -> str:
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    if not region and importlib.util.find_spec("boto3"):
        import botocore.session

        region = botocore.session.Session().get_config_variable("region")
    if not region:
        raise InputError(f"The judge {model} needs a region. Set the variable AWS_REGION.")
    return region


def _require_google(model: Model) -> None:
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


def _google_project(model: Model) -> str:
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
