import pytest

from skillseam.protocol.variables import is_secret, looks_secret

ISSUED = "9fK2mQ7xLp4Zr8Tn1Vb6"


@pytest.mark.parametrize(
    "line",
    [
        "DB_PASSWORD=sunshine",
        "SECRET_KEY_BASE=" + ISSUED,
        "apiKey=letters",
        "x-api-key=letters",
        "DB_PASSWORD_PROD=sunshine4711",
        "DBPASS=sunshine",
        "GO_DSN=app:sunshine@tcp(db:3306)/app",
        "PG_CONN=host=db user=app password=sunshine",
        "CARD_PIN=4711",
        "HA_URL=https://me:word@ha.lan",
        "HOOK_URL=https://hooks.example/T0/4711",
        "RPC_URL=https://rpc.example/v3/" + ISSUED,
        "FEED=https://feed.example/?page=1&token=abc",
        "STORE=Server=db;User=me;Password=sunshine",
        "STRIPE=sk_test_" + ISSUED,
    ],
)
def test_a_name_or_a_value_can_say_that_it_is_a_secret(line):
    assert looks_secret(*line.split("=", 1)) and is_secret(*line.split("=", 1))


@pytest.mark.parametrize("line", ["API_KEY_SERVER=abcdef4711", "PASSPORT=abcdef4711", "ACCESS=blue-horse"])
def test_what_is_unclear_is_a_secret_only_when_it_was_handed_over(line):
    assert is_secret(*line.split("=")) and not looks_secret(*line.split("="))


@pytest.mark.parametrize(
    "line",
    [
        "APP_ENV=production",
        "STAGE=staging",
        "COMPANY=Northern Ferries",
        "城市=内蒙古呼和浩特",
        "HA_HOST=ha.lan",
        "HA_URL=https://ha.lan:8123/",
        "API_BASE=https://api.example.com/v1",
        "TOKEN_URL=https://login.example.com/token",
        "KEY_FILE=/etc/ssl/own.pem",
        "DESK_SUBDOMAIN=northern-ferries",
        "AWS_REGION=eu-west-1",
        "CHAT_MODEL=tiny-4o-mini-20250929",
        "MAX_TOKENS=100000",
        "SESSION_DRIVER=database",
        "AUTHOR=ada@example.com",
        "USE_TOKEN=true",
        "GITHUB_ORG=acme-corp",
        "COMPANY=OpenAI",
        "CLUSTER=us-east-1",
        "CITY=New York, NY",
        "CHANNEL=#general",
        "START=2024-01-01",
        "TOKEN_LIMIT=100000",
        "PASSWORD_HASHER=bcrypt",
        "DATABASE_URL=postgres://app:${DB_PASSWORD}@db/app",
        "AWS_SECRET_ACCESS_KEY=${S3_SECRET}",
        "API_KEY=${OTHER_KEY}",
    ],
)
def test_a_plain_setting_is_no_secret(line):
    assert not is_secret(*line.split("=", 1))
