"""Each kind of place where a secret or a personal number stands, and what must stay readable."""

import json
import subprocess
from collections import namedtuple

import pytest

from callproof_formats.masking import Masker
from callproof_formats.masking.copying import snapshot

X = "Zq7vK2pLw9"
masked = Masker().text

TEXTS = [
    f"curl -u admin:{X} https://example.com",
    f"curl --user 'admin:{X}' example.com",
    f"mysql -h db -u root -p{X} shop",
    f"sshpass -p '{X}' ssh host",
    f"docker login -u bob -p {X}",
    f"redis-cli -h cache -a {X} ping",
    f"az ad app --client-secret {X} --id 4",
    f"tool --api-key={X}",
    f"echo {X} | docker login --password-stdin",
    f"aws configure set aws_secret_access_key {X}",
    f"openssl rsa -passin pass:{X}",
    f"PGPASSWORD={X} psql",
    str(subprocess.CalledProcessError(1, ["mysql", "-u", "root", f"-p{X}"])),
    str(subprocess.CalledProcessError(1, ["deploy", "--token", X, "--fast"])),
    str(subprocess.CalledProcessError(1, ["curl", "-u", f"admin:{X}"])),
    f"CREATE USER bob WITH PASSWORD '{X}';",
    f"ALTER USER bob IDENTIFIED BY '{X}'",
    f"INSERT INTO users (name, password) VALUES ('bob', '{X}')",
    f"<server><password>{X}</password></server>",
    f'<add key="DbPassword" value="{X}"/>',
    f"Server=db;User Id=sa;Password=a b{X};Encrypt=true",
    f"postgres://app:a/b{X}@db:5432/shop",
    f"redis://:{X}@cache",
    f"https://b.example.com/f?X-Amz-Signature={X}{X}&X-Amz-Expires=60",
    f"https://b.example.com/f?sv=2020&sig={X}%2B{X}",
    f"machine example.com login bob password {X}",
    f"ENV DB_PASS {X}",
    f"DB_PASS={X}",
    f"export AZURE_OPENAI_KEY={X}",
    f"CALLPROOF_DIGEST_KEY={X}",
    f"SECRET_KEY_BASE: {X}",
    f"password_confirmation={X}",
    f"- name: DB_PASSWORD\n  value: {X}",
    f"[('Accept', 'a'), ('X-Api-Key', '{X}')]",
    f"page.fill('#password', '{X}')",
    f"requests.get(url, auth=('bob', '{X}'))",
    f"Authorization: ApiKey {X}",
    f"Authorization: Custom id=1, sig={X}",
    f"**Password:** {X}",
    f"**API key**: `{X}`",
    f"password=b'{X}'",
    f"password=a&b{X}",
    f"Password: correct horse {X}",
    f'os.environ["DB_PASSWORD"] = "{X}"',
    f"My password is {X}.",
    f"The runner has glrt-{X}{X}.",
    f"dp.pt.{X}{X}{X}",
    f"https://a.webhook.office.com/webhookb2/3f2a9c1e-77b0-4c11-9a55@0e02/IncomingWebhook/{X}",
    f"_shop_session={X}{X}",
    f"PHPSESSID={X}",
    f'contraseña="{X}"',
    "It said " + json.dumps({"body": json.dumps({"a": json.dumps({"password": X})})}),
    # After a user's name, or in a command that stores it.
    f"sqlplus scott/{X}@orcl",
    f"bob:{X}@tcp(db:3306)/shop",
    f"db:5432:shop:bob:{X}",
    f"twine upload -u bob -p {X}",
    f"smtp.login('bob', '{X}')",
    f"echo 'bob:{X}' | chpasswd",
    f"kubectl create secret generic db --from-literal=url={X}",
    f"vault kv put secret/shop db={X}",
    f"SET PASSWORD FOR 'bob'@'%' = '{X}'",
    f"https://example.com/reset-password/{X}{X}",
    # Something stands between name and value.
    f"password: |\n  first line\n  {X}\nuser: bob",
    f"token:\n  {X}\n",
    f"const apiKey: string = '{X}';",
    f'String token = new String("{X}");',
    f"token = os.getenv('API_KEY', '{X}')",
    f"Server=db;Pwd={{a;{X}}}",
    f"<key>Token</key><string>{X}</string>",
    f'<param name="token">{X}</param>',
    f"SetEnv DB_PASS {X}",
    # Escaped.
    f"next=token%3D{X}%26a",
    f"&quot;token&quot;:&quot;{X}&quot;",
    f"\x1b[1mToken:\x1b[0m {X}",
    # In a column, too far down for its heading to be near.
    *(
        "\n".join([heading, *[row.format("a1")] * 20, row.format(X)])
        for heading, row in (
            ("user,password", '"Li, Bo",{}'),
            ("user\tapi_key", "bob\t{}"),
            ("| user | password |\n|---|---|", "| bob | {} |"),
            (" id | token \n----+------", "  1 | {}"),
            ("USER   SECRET", "bob    {}"),
        )
    ),
    f"| User | bob |\n| API key | {X} |",
    # In a sentence.
    f"Your temporary password has been set to {X}",
    f"Sign in with {X} as the password",
    f"Here is the token:\n```\n{X}\n```",
    f"mot de passe : {X}",
    f"密码是{X}",
]
VALUES = [
    {"command": ["mysql", "-u", "root", f"-p{X}"]},
    {"argv": ["deploy", "--client-secret", X]},
    {"argv": ["curl", "-u", f"admin:{X}"]},
    {"Name": "DB_PASSWORD", "Value": X},
    {"headers": [["Authorization", X]]},
    {"selector": "input[type=password]", "value": X},
    {"element": "Password field", "ref": "e5", "text": X},
    {"smtpPass": X},
    {"key": X + X},
    {"_csrf": X},
    {"recovery_codes": [X]},
    namedtuple("Row", "id user password")(1, "bob", X),
    {"op": "replace", "path": "/password", "value": X},
    {"columns": ["user", "password"], "rows": [["bob", X]]},
    [["id", "password"], [1, X]],
    {"kind": "Secret", "data": {"url": X}},
    {"name": "sid", "value": X, "httpOnly": True},
    {"vendor_key": X + X},
    f"token={X}".encode(),
    {"stdout": f"password: {X}".encode()},
]


@pytest.mark.parametrize("text", TEXTS)
def test_a_secret_in_text(text):
    assert X not in masked(text)
    assert X not in json.loads(masked(json.dumps({"output": text})))["output"]
    assert masked(masked(text)) == masked(text)


@pytest.mark.parametrize("value", VALUES, ids=str)
def test_a_secret_in_a_value(value):
    result = masked(snapshot(value))
    assert X not in result
    assert "[secret:" in result


@pytest.mark.parametrize(
    ("text", "digits"),
    [
        ("Phone: 4155550132", "5550132"),
        ("call 415 555 0132", "0132"),
        ("my mobile number is 07700 900123", "900123"),
        ("주민번호 900101 1234568", "1234568"),
        ("SSN 123 45 6789", "6789"),
        ("card #4111111111111111", "41111111"),
        ("4111.1111.1111.1111", "4111"),
        ("Pay DE89 3704 0044 0532 0130 00 today", "0532"),
        ("GB82WEST12345698765432", "12345698"),
        ("de89 3704 0044 0532 0130 00", "0532"),
        ("my bank account number is 000123456789", "123456789"),
        ("Teléfono: 987654321", "654321"),
        ("手机号13812345678", "12345678"),
        ("090-1234-5678", "5678"),
        ("06.12.34.56.78", "56.78"),
        ("529.982.247-25", "982"),
        ("11010519491231002X", "19491231"),
        ("NI number QQ 12 34 56 C", "34 56"),
        ("Your verification code is 482913", "482913"),
        ("name,phone\nBo,4155550132", "0132"),
    ],
)
def test_a_personal_number(text, digits):
    assert digits not in masked(text)


@pytest.mark.parametrize(
    "text",
    [
        '{"max_tokens":512,"sort_key":"created","token_count":9,"password_required":true}',
        '{"order":"4155550132","ticket":"OPS-1234","amount":1234.5,"date":"2027-01-07"}',
        '{"key":"OPS-12","idempotency_key":"a1b2c3d4e5f6a7b8c9","pass":12,"author":"Bo"}',
        "commit 9be41d7c0ffee1234567890abcdef1234567890a by the author: Bo",
        '{"key":"3f2a9c1e-77b0-4c11-9a55-0e02b2c3d479","session":"Morning yoga"}',
        "npm_config_registry_v2 and hf_tokenizer_config_path",
        "mkdir -p build && docker run -p 8080:80 -u 1000:1000 app",
        "--- PASS: TestLogin (0.00s)\nPASS\nok  \texample.com/a\t0.2s",
        "PASS src/login.test.ts\n12 passed",
        "I reset your password and sent a token to your inbox.",
        "Your gift card 7815826 has $1,200.50 on it, until 2027-01-07 15:00.",
        "I reset the password for jsmith42 in commit 9be41d7c under INC0012345 and OPS-1234.",
        "See OAuth2PasswordBearer and hash_password_v2 in src/auth2/password1.py",
        "| Token | Purpose |\n|---|---|\n| borderMuted | A thin line |",
        "suite,pass,fail\nlogin,120,0",
        "ok  \texample.com/a/auth\t(cached)\nok  \texample.com/a/plan2\t(cached)",
        '{"id":"toolu_01Pw9QzH4UUcwCsv","input":{"path":"a.go"}}',
        "https://example.com/search?key=a%20b%3Dc",
    ],
)
def test_what_the_judge_needs_stays(text):
    assert masked(text) == text
