"""Credentials that can be told by their shape alone, mostly by the prefix that a vendor gives."""

import re

_PREFIXES = """
    sk- whsec_ xai- gsk_ pplx- tvly- nvapi- r8_ hf_ api_org_
    lsv2_ bedrock-api-key- ya29. GOCSPX- LTAI dop_v1_ doo_v1_ dor_v1_ HRKU- fm2_ fm1a_ fm1r_ fo1_
    pscale_
    ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- glcbt- gldt- glffct- glft- glimt- glagent- gloas-
    glptt- glrt- glsoat- GR1348941 ATATT ATBB sgp_ squ_ sqp_ sqa_ pul- pnu_ ico-
    npm_ pypi- rubygems_ CLOJARS_ dckr_pat_ AKCp cmVmd hvs. hvb. dp.pt. dp.st. ops_eyJ
    AGE-SECRET-KEY- glsa_ glc_ eyJrIjoi sntrys_ sntryu_ dt0c01. NRAK- NRII- NRJS- PMAK- rdme_
    xapp- xoxa- xoxb- xoxc- xoxd- xoxe- xoxo- xoxp- xoxr- xoxs- xoxe.xox SG. xkeysib- ntn_ lin_api_
    tfp_ fio-u- p8e- shpat_ shpss_ shpca_ shppa_ sq0atp- sq0csp- FLWSECK shippo_live_ shippo_test_
    duffel_live_ duffel_test_ EZAK EZTK dnkey- sm_pat_ sm_sat_ sm_aat_ s-s4t2
""".split()  # noqa: SIM905
_SHAPES = (
    r"sk-[\w-]{20,}+|[sr]k_(?:live|test|prod)_\w{12,}+|gh[pousr]_\w{20,}+|x(?:ox[a-z]|app)-[\w-]{12,}+",
    r"(?:hf|api_org|npm|gsk)_[A-Za-z0-9]{30,}+|key[_-][\w-]{28,}+",
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}|ABSK[\w+/=]{100,}+|AIza[\w-]{30,}+|EAA[MC]\w{100,}+",
    r"dapi[0-9a-f]{32}|SK[0-9a-fA-F]{32}|\d{8,12}:AA[\w-]{32,}+|A3(?:-[A-Z0-9]{5,11}+){5,6}",
    r"[\w.~]{3}\dQ~[\w.~-]{31,34}|\w{14}\.atlasv1\.[\w=-]{60,}+|[ps]at\.[\w-]{22}\.\w{24}\.\w{20}",
    r"eyJ[\w-]{8,}+\.[\w-]{8,}+(?:\.[\w-]*+)?",
)
# Sixteen characters or more that do not read as words, as those of `npm_config_registry_v2` do.
_CHAR = r"[\w.+/=-]"
_AFTER_PREFIX = (
    rf"(?={_CHAR}{{16}})"
    rf"(?=(?>{_CHAR}{{0,40}}?(?:[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z])){{2}}|{_CHAR}{{0,40}}?[^\W_]{{16}})"
    r"(?:[\w+/=-]|\.(?=[\w-]))++"
)

TOKEN = "|".join([f"(?:{'|'.join(map(re.escape, _PREFIXES))}){_AFTER_PREFIX}", *_SHAPES])
WEBHOOK = (
    r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|discord\.com/api/webhooks"
    r"|webhook\.office\.com/webhookb2)/([\w/@-]{20,}+)|/bot(\d{8,12}:[\w-]{30,}+)"
)
