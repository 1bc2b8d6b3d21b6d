"""No key of this process, and no value in a file of secrets, is sent or shown."""

import json

import pytest
from repositories import START, checked, prompt_for

KEY = "sk-made-up-0123456789abcdef"
PEM = "-----BEGIN PRIVATE KEY-----\nHUSHa1b2c3\nhush=\n-----END PRIVATE KEY-----"


@pytest.mark.parametrize("variable", ["MY_API_KEY", "GH_TOKEN", "PGPASSWORD"])
def test_a_key_in_the_work_is_masked_by_its_variable(simple, server, monkeypatch, variable):
    monkeypatch.setenv(variable, KEY)
    simple.submit(text=f"It is {KEY}.".encode("utf-16"), name="notes.txt")
    simple.submit(text=json.dumps([{"role": "assistant", "content": KEY}]), name="transcript.json")
    simple.batch()
    kept = "".join(path.read_text() for path in (simple.run / "_judge").glob("*.*"))
    assert KEY not in server.calls[0].text + kept
    assert f"It is [masked: {variable}]." in server.calls[0].text


def test_the_judges_own_key_is_masked_whatever_its_variable_is_called(simple, server, monkeypatch):
    monkeypatch.setenv("GATEWAY", KEY)
    simple.configure(api_key_env="GATEWAY")
    simple.submit(text=KEY)
    simple.batch()
    assert "[masked: GATEWAY]" in server.calls[0].text


def test_a_dummy_key_or_a_setting_mangles_no_text(server, monkeypatch):
    monkeypatch.setenv("A_KEY", "test")
    monkeypatch.setenv("A_KEY_FILE", "/etc/keys/server.pem")
    assert "A test of /etc/keys/server.pem" in prompt_for(server, "A test of /etc/keys/server.pem")


def test_masking_passes_no_check_against_leaks(monkeypatch):
    monkeypatch.setenv("MY_API_KEY", KEY)
    found = checked(f"It is {KEY}.", {"type": "regex", "pattern": r"sk-\w+", "negate": True})
    assert found.verdict != "pass"


@pytest.mark.parametrize("base", [None, START])
@pytest.mark.parametrize(
    ("name", "text", "shown"),
    [
        (".env", "# was hush\nexport S3_KEY=hush # hush\nEMPTY=\n", "S3_KEY=[masked: a"),
        (".env", 'A="one\nHUSH=hush"\nNEXT=hush\n', "NEXT=[masked: a"),
        (".env", "A=one\\\nHUSH=hush\nNEXT=hush\n", "NEXT=[masked: a"),
        (".env.local", f"A={PEM}\nNEXT=hush\n", "NEXT=[masked: a"),
        (".env", 'A="never closed\nHUSH=hush\n', "withheld as a likely secret"),
        (".env", "A={\nhush: 1\n}\n", "withheld as a likely secret"),
        ("server.pem", PEM, "-----BEGIN PRIVATE KEY-----\n[masked: a value]"),
        ("credentials.json", '{"client_id": "hush", "hush4x9z1": [1]}', '"client_id": "[masked'),
        (".netrc", "machine hush.example login hush password hush", "password [masked"),
        (".git-credentials", "https://hush:hush@example.com", "[masked: a value]"),
        (".npmrc", "//a.example/:_authToken=hush4Zq81LmX\nsave-exact=true\n", "]\nsave-exact=true"),
        (".envrc", "use flake\nexport A_TOKEN=hush4Zq81LmX\n", "use flake\nexport A_TOKEN=[masked"),
        ("notes.key", "The word is hush.", "withheld as a likely secret"),
    ],
)
def test_a_file_of_secrets_is_masked_or_withheld(server, base, name, text, shown):
    prompt = prompt_for(server, (base or {}) | {name: text, "a.md": "Done."}, base=base)
    assert shown in prompt
    assert "hush" not in prompt.lower()
    assert "base-secret" not in prompt


def test_a_file_that_holds_only_settings_opens_no_verdict():
    work = {".npmrc": "engine-strict=true\n", ".envrc": "use flake\n", "a.js": "let a"}
    assert checked(work, {"type": "regex", "pattern": "const"}).verdict == "fail"


def test_a_changed_value_shows_in_the_diff(server):
    prompt = prompt_for(server, START | {".env": "TOKEN=hush\n"}, base=START)
    assert "-TOKEN=[masked: a value]\n+TOKEN=[masked: a new value]" in prompt


def test_a_masked_value_gives_a_check_no_sure_answer():
    work = {".env": "PORT=8080\n"}
    assert checked(work, {"type": "contains", "text": "PORT=8080"}).verdict == "cannot_assess"
    assert checked(work, {"type": "contains", "text": "PORT"}).verdict == "pass"


def test_a_given_file_of_secrets_is_work_only_if_it_was_changed(simple, server):
    simple.write("rubrics/s/inputs/.env", "TOKEN=hush\n")
    for text, role in (("TOKEN=hush\n", "input)"), ("TOKEN=other\n", "output;")):
        simple.submit(text=text, name="inputs/.env")
        simple.batch()
        assert f"\ninputs/.env ({role}" in server.calls[-1].text


@pytest.mark.parametrize(
    ("name", "value", "is_masked"),
    [
        ("SORT_KEY", "created_at_timestamp", False),
        ("TOKEN_MODEL", "text-embedding-3-small", False),
        ("CACHE_KEY", "python3.12", False),
        ("MONKEY", "capuchin-of-the-forest", False),
        ("SSH_KEY", "/home/me/keys/deploy.pub", False),
        ("SERVICE_KEY", "9f8a7b6c5d4e3f2a1b0c", True),
        ("KEY_FOR_STAGING", "123e4567-e89b-12d3-a456-426614174000", True),
        ("DB_PASSWORD", "correct-horse-battery", True),
    ],
)
def test_plain_words_are_a_key_only_by_a_sure_name(server, monkeypatch, name, value, is_masked):
    monkeypatch.setenv(name, value)
    assert (value not in prompt_for(server, f"Use {value}.")) == is_masked


@pytest.mark.parametrize("place", ["added", "unchanged", "beside a patch"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".env", "export A_TOKEN=VALUE # live\n"),
        (".env", "A='VALUE'\nB={\n"),
        (".env", "DATABASE=postgres://app:VALUE@db/app\n"),
        ("credentials.json", '{"private_key":"-----BEGIN KEY-----\\nVALUE\\n"}'),
        ("id_rsa", "-----BEGIN KEY-----\nVALUE\n-----END KEY-----\n"),
        (".netrc", "machine a login b password VALUE"),
        (".npmrc", "//packages.example/a/:_authToken=VALUE\n"),
        (".envrc", "use flake\nexport A_TOKEN=VALUE\n"),
    ],
)
def test_a_key_that_was_copied_out_of_its_file_is_masked(server, place, name, text):
    key = "hush4Zq81LmX0pT7vB2c"
    secrets = {name: text.replace("VALUE", key)}
    base = None if place == "added" else START | secrets
    work = {"notes.md": f"It is {key}.", "transcript.md": f"$ cat {name}\n{key}"}
    if place == "beside a patch":
        work["a.patch"] = f"--- /dev/null\n+++ b/a.py\n@@ -0,0 +1 @@\n+KEY = '{key}'\n"
    else:
        work |= base or secrets
    prompt = prompt_for(server, work, base=base)
    assert ("hush" in prompt, "It is [masked: " in prompt) == (False, True)


@pytest.mark.parametrize("changed", ["conf.py", "x.py"])
def test_a_check_quotes_no_key_from_lines_that_the_judge_is_not_shown(changed):
    key = "hush4Zq81LmX0pT7vB2c"
    base = {".env": f"API_KEY={key}\n", "conf.py": f'connect("{key}")\n' + "\n" * 20, "x.py": ""}
    check = {"type": "contains", "text": "connect(", "in": "all", "files": "conf.py"}
    found = checked(base | {changed: base[changed] + "x = 1\n"}, check, base=base)
    assert [one.quote for one in found.evidence] == ['connect("[masked: API_KEY in .env]")']


@pytest.mark.parametrize("name", ["response.md", "changes.txt", "transcript.md"])
@pytest.mark.parametrize("new_path", ["b/app/.env", "/dev/null"])
def test_a_key_in_a_quoted_diff_of_a_file_of_secrets_is_masked(server, name, new_path):
    diff = f"--- a/app/.env\n+++ {new_path}\n@@ -1,2 +0,0 @@\n-PORT=80\n-A_TOKEN=hush4Zq81LmX0pT7\n"
    diff += "--- a/b.py\n+++ b/b.py\n@@ -0,0 +1 @@\n+SUM = 'c4Zq81LmX0pT7vB2c'\n"
    prompt = prompt_for(server, {name: f"I did this:\n```diff\n{diff}```\nAnd so on.", "a.py": "1"})
    assert "-PORT=80\n-A_TOKEN=[masked: A_TOKEN in .env]" in prompt
    assert "c4Zq81LmX0pT7vB2c" in prompt


@pytest.mark.parametrize("base", [None, {"x.py": "x = 1\n"}])
def test_a_key_that_a_patch_adds_and_repeats_is_masked(server, base):
    patch = "--- /dev/null\n+++ b/.env\n@@ -0,0 +1 @@\n+A_TOKEN=hush4Zq81LmX0pT7\n"
    patch += "--- /dev/null\n+++ b/a.py\n@@ -0,0 +1 @@\n+KEY = 'hush4Zq81LmX0pT7'\n"
    prompt = prompt_for(server, {"fix.patch": patch}, base=base)
    assert "KEY = '[masked: A_TOKEN in .env]'" in prompt
    assert ("hush" in prompt, "A_TOKEN=[masked: a value]" in prompt) == (False, True)


def test_a_key_in_the_rubrics_inputs_is_masked_in_the_work(simple, server):
    simple.write("rubrics/s/inputs/.env", f"TOKEN={KEY}\n")
    simple.submit(text=f"It is {KEY}.")
    simple.batch()
    assert "It is [masked: TOKEN in .env]." in server.calls[-1].text


def test_settings_and_placeholders_in_a_file_of_secrets_mangle_no_text(server):
    text = "MODEL=text-embedding-3-small\nURL=http://localhost:5432/app\nAPI_KEY=your_api_key_here"
    assert text in prompt_for(server, {".env": text, "README.md": text})


@pytest.mark.parametrize(
    ("name", "is_sent"),
    [("prod.env", False), (".env.local", False), ("example.env", True), (".env.example", True)],
)
def test_an_env_file_is_masked_under_either_kind_of_name(simple, server, name, is_sent):
    simple.submit(text="DATABASE=orders-primary\n", name=name)
    simple.batch()
    assert ("orders-primary" in server.calls[0].text) == is_sent
