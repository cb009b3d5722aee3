"""Whether masking takes time in proportion to its input, on text that is made to slow it."""

import json
import time

from benchmarks.report import Figure, report
from callproof_formats.masking import Masker

SHORT, LONG = 20_000, 200_000
LINEAR = 15

# What opens a pattern, over and over, and what never closes it.
UNITS = (
    *("a", "1", " ", "\\", '"', "-", "a.", "a-", "1 ", "1.", "+1 ", "a@", "a@a.", "%40", "://a:"),
    *("password", "password ", "password=", 'password="', "password='\\", "password: a "),
    *("<password>", "<password a", "--token ", " -u ", " -p", "mysql ", "echo a |", "key="),
    *("name: token\n", "Authorization: ", "bearer ", "?sig=", "phone 1", "card 1 ", "DE89 "),
    *("sk-", "hf_a", "SG.a.", "eyJaaaaaaaa.", "-----BEGIN PRIVATE KEY-----", "[secret:"),
    *("insert into t (password) values ('", '{"token":', '["-a",', "비밀번호 "),
    *("password a1b2c3d4", "a,password\n", "| pin | a1 |\n", "a  pw  ", "%3Dpassword", "&quot;"),
    *("password: |\n a\n", "<key>pin</key>", "pwd=a('", " -u a", "login('", "a:b", "/token"),
    *("kv put a ", "sms code ", "ssn a", "\x1b[1m", "password: a<", ";pwd={", '[["pw",1],'),
)
# Gets every family of patterns past its quick test.
BAIT = (
    " password -u a@b %40 PRIVATE KEY phone 123456789 DE8937040044 aaaaaaaaaaaaaaaaaaaa"
    " @tcp( 5432: echo login sig= sudo -S secret"
)


def seconds(masker: Masker, text: str) -> float:
    def once() -> float:
        start = time.process_time()
        masker.text(text, 2 * len(text))
        return time.process_time() - start

    return min(once(), once())


def main() -> int:
    masker = Masker()
    timed = {
        f"{unit!r} in {form}": [
            seconds(masker, wrap(unit * (size // len(unit)) + BAIT)) for size in (SHORT, LONG)
        ]
        for unit in UNITS
        for form, wrap in (("text", str), ("JSON", lambda text: json.dumps({"output": text})))
    }
    steepest = max(timed, key=lambda name: timed[name][1] / timed[name][0])
    slowest = max(timed, key=lambda name: timed[name][1])
    short, long = timed[steepest]
    return report(
        "Masking",
        [
            Figure(f"Ten times the text, at worst: {steepest}", long / short, at_most=LINEAR),
            Figure(f"µs a character, at worst: {slowest}", timed[slowest][1] / LONG * 1e6),
        ],
    )


if __name__ == "__main__":
    raise SystemExit(main())
