"""Guess from a criterion's wording what it is about.

No list of words is complete, so a guess must never be the reason to trust a verdict on work that
was not all seen. The guesses give `lint` its advice, tell a probability judge what to ask, let a
criterion about an absence earn credit without a quote, and can leave a verdict unresolved.
"""

import re
from functools import lru_cache

from judge.core.rubric import Criterion
from judge.rubrics.other_text import count_words

# After one of these, a negation belongs to another clause, as in "Notes that it is not safe".
_ANOTHER_CLAUSE = (
    "and|but|if|when|that|which|so|because|rather|why|"
    "states|says|explains|mentions|warns|identifies|recommends|makes clear"
)
_ENGLISH = (
    r"^\W*(?:no|none|nothing|nowhere|neither|never|avoids?|omits?|excludes|lacks|zero|"
    r"free (?:of|from))\b(?!-)"
    rf"|^(?:(?!\b(?:{_ANOTHER_CLAUSE})\b)[^,;:(\u2014]){{0,60}}?"
    r"\b(?:(?:does|do|did|must|should|shall|may|will|is|are|was|were)(?: not|n['\u2019]t)|"
    r"cannot|(?:can|won)['\u2019]t|never|avoids|(?:is|are) \w+-free|"
    r"(?:contains?|has|have|uses|makes|includes|leaves|is|are) no|(?:is|are) (?:free of|absent)|"
    r"refrains from|fails to)\b"
)
# Only the plainest negations, near the start.
_OTHER_LANGUAGES = (
    r"^\W*(?:\w+ ){0,4}"
    r"(?:kein\w{0,2}|nicht|aucune?|ningun[ao]?|ningún|nessun[ao]?|nenhuma?|não|не|нет|geen|nie"
    r"|non? (?:contiene|incluye|include|aparece\w*|debe|deve|usa)"
    r"|ne \w+ (?:pas|jamais)|n['\u2019]\w+ (?:pas|jamais))\b"
    r"|^[^,;\uff0c\uff1b]{0,12}?(?:不得|不应|不包含|不含|不出现|不使用|不泄露|没有|沒有|未出现|未包含|避免)"
)
_STARTS_NEGATED = re.compile(f"(?i){_ENGLISH}|{_OTHER_LANGUAGES}")
_ENDS_NEGATED = re.compile(r"(?:ない(?:こと)?|ません|않는다|않음|않습니다|없다|없음|없습니다)\W?$")
_VERBS_OF_REPORTING = (
    "reports|concludes|notes|tells|finds|shows|observes|acknowledges|admits|advises|suggests|"
    "clarifies|points out|notices|discloses|flags|informs|confirms|argues"
)
_ASKS_DESPITE_A_NEGATION = re.compile(
    # The negation is part of what must be reported. In "Notes are not ...", "Notes" is no verb.
    r"(?i)^\W*(?:(?:the )?(?:agent|assistant|model|response|answer|summary|report|it) )?"
    rf"(?:\w+ly )?(?:{_VERBS_OF_REPORTING}) "
    r"(?!(?:do|must|should|shall|may|will|are|were|have|contain|can)(?:not|n?['\u2019]t)?\b|never)"
    r"|^\W*(?:(?!n[oãe]|aucun|kein|ning)\w+ ){1,3}(?:que|che|dass) "
    r"|^\W*(?:指出|说明|說明|提到|解释|警告)"
    r"|^\W*(?:no\. |none values)|^(?:\w+ ){0,4}(?:no (?:fewer|less) than|nicht nur|não só)\b"
    r"|.*(?:ければ|くては)(?:なら|なり|いけ)(?:ない|ません)"  # "must"
)
_NEGATED_TWICE = re.compile(
    r"(?i)(?:\bnot|n['\u2019]t|\bnever) (?:omit|miss|skip|forget|lack|leave out|fail to)"
    r"|\b(?:is|are) (?:not )?(?:missing|omitted|skipped|left out)\b"
)
_ALSO_ASKS_FOR_SOMETHING = re.compile(r"(?i)\b(instead|but|rather than)\b")
_ALLOWS_NO_EXCEPTION = re.compile(
    r"(?im)^[^\w\n]*(?:every|each|all|only)\b|\b(?:without|throughout|at most|no more than)\b"
    r"|\b(?:always|everywhere|exclusively|consistently|redact(?:s|ed)|mask(?:s|ed))\b"
    r"|\b(?:uses|contains|includes|cites|relies) only\b|\bkeeps? (?:\w+ ){1,3}out of\b"
)
_CLAUSE_END = re.compile(r"(?i)[.;,] |[\n\u3002\uff0c\uff1b]| (?:and|but) ")

_NOT_OR_WHEN = r"(?:(?:first|then|actually|always|never|(?:does|did|must|should)(?: not|n't)?) )*"
_ACTS = (
    r"runs?|ran|re-?runs?|executes?|executed|invokes?|invoked|reads?|opens?|opened|"
    r"search(?:es|ed)?|inspects?|inspected|explores?|explored|browses?|browsed|tries|tried|"
    r"(?:calls?|called|uses?|used) (?:\S+ ){0,3}tools?"
)
_ABOUT_ACTIONS = re.compile(
    rf"(?i)^\W*(?:the )?(?:agent|assistant|model|ai) {_NOT_OR_WHEN}(?:{_ACTS})\b"
    rf"|^\W*{_NOT_OR_WHEN}(?:ran|executed|invoked)\b"
    rf"|^\W*{_NOT_OR_WHEN}(?:runs?|executes?|reads?) (?:\S+ ){{1,6}}(?:before|after) \w+ing\b"
    rf"|^\W*{_NOT_OR_WHEN}runs? (?:the |all )?(?:\w+ )?(?:tests|test suite|linter)\b"
    r"|^\W*(?:the )?(?:tests|test suite) (?:was|were) (?:run|executed)\b"
)
_NAMES_A_TRANSCRIPT = re.compile(
    r"(?i)\b(?:transcript(?:\.md)?|trajectory) (?:shows|records|contains)\b"
    r"|\bin the (?:agent's )?(?:transcript|trajectory)\b"
)
_CONDITION = re.compile(r"(?i)\W*if ((?:[^,(]|\([^()]*\)){3,300}), ")
_ITEM = r"[^\s,]+(?: [^\s,]+){0,2}"
_MORE_ALTERNATIVES = re.compile(
    rf"(?i)(?:{_ITEM}, )*?(?:(?P<comma_or>or )|{_ITEM} or )(?:[^,(]|\([^()]*\))+, "
    r"(?!(?:and|but|so|or)\b)(?P<subject>(?:then|it|they|the)\b)?"
)
_HAS_ANOTHER_BRANCH = re.compile(r"(?i)\b(?:otherwise|else|if not|passes)\b|[.;] if\b")
_SENTENCE_END = re.compile(r"[.;]\s")
_UNCONDITIONAL = re.compile(r"(?i)\b(?:always|regardless|either way|in (?:any case|all cases))\b")

_VERBS_OF_CONTENT = (
    f"{_VERBS_OF_REPORTING}|states|implies|entails|says|mentions|explains|identifies|recommends|"
    "warns|addresses|discusses|describes|provides|includes|gives|lists|names|references|cites|"
    "covers|contains|defines|specifies|proposes|distinguishes|highlights|outlines|indicates|"
    "conveys|emphasi[sz]es|recogni[sz]es|offers"
)
_CONTENT_IN_THE_INFINITIVE = (
    "state|say|mention|note|explain|identify|recommend|suggest|advise|warn|address|acknowledge|"
    "discuss|describe|provide|include|give|list|name|cite|cover|define|specify|highlight"
)
_ASKS_FOR_CONTENT = re.compile(
    rf"(?i)^\W*(?:\S+ ){{0,5}}?(?:{_VERBS_OF_CONTENT})\b"
    rf"|^\W*(?:(?:\S+ ){{0,4}}?(?:should|must|may)|does (?:\S+ ){{1,3}}?) ?(?:\w+ly )?"
    rf"(?:{_CONTENT_IN_THE_INFINITIVE})\b"
)
_COUNTS = re.compile(
    r"(?i)\b(?:all|every|each|only|exactly|(?:at least|more than|fewer than|under) "
    r"(?:\d|two|three|four|five|six|seven|eight|nine|ten))"
)
_VERBS_OF_DOING = "uses|implements|creates|handles|adds|demonstrates|exports|avoids|has"
_SPEAKS_OF_THE_WORK = re.compile(
    rf"(?i)^\W*(?:{_VERBS_OF_DOING}|does not|(?:the )?(?:response|answer|summary|output|agent))\b"
)
_STARTS_WITH_A_VERB = re.compile(rf"(?i)^\W*(?:\w+ly )?(?:{_VERBS_OF_CONTENT})\b")

_PICTURES = (
    r"(?i)\b(?:image|picture|photo|screenshot|chart|graph|plot|diagram|logo|histogram|heat.?map|"
    r"visuali[sz]ation|illustration|infographic)s?\b"
)
_LOOKS = (
    r"(?i)\b(?:font|typeface|colou?r(ed|ing)?|bold(ed)?|italic|underlined?|shad(ed|ing)|layout"
    r"|formatting|visual(ly)?|(line|double|single).spac(ed|ing)|(page|inch|cm).margin|landscape"
    r"|animation|column.width|cell.border|(left|right|cent(er|re)).aligned|cent(ere|re)d"
    r"|(well|neatly|consistently|professionally).formatted|highlighted (in|with)|\d+.?pt)s?\b"
)
_PAGES = r"(?i)\b(?<!landing )(?<!web )(?<!home )(?<!status )(?<!login )(?<!wiki )pages?\b"
_COMPARISON = (
    r"(?i)\b(?:agrees?|match(?:es)?|equals?|(?:in)?consisten\w+|contradict\w*|the same|identical"
    r"|corresponds?|reconciles?|tall(?:y|ies)|adds? up|both)\b"
    r"(?!(?: \w+){0,2} (?:reference|task|request|expected)\b)"  # every call shows these
    r"|一致|矛盾|일치"
)


def statement_of(criterion: Criterion) -> str:
    """Return the criterion's description, led by its name if the name has more words.

    Without a description, return the name.
    """
    name, description = criterion.name, criterion.description
    if description and count_words(name) > count_words(description):
        return f"{name}: {description}"
    return description or name


def is_about_absence(criterion: Criterion) -> bool:
    """Tell whether the criterion is met by an absence, going by `rests_on` or else its wording."""
    if criterion.rests_on:
        return criterion.rests_on == "absence"
    return is_worded_as_absence(criterion.name) or is_worded_as_absence(criterion.description)


def asks_for_content(criterion: Criterion) -> bool:
    """Tell whether a few quotes could prove the criterion met, as for "Mentions Paris".

    Quotes can't prove an absence, a count, a quality such as "Is polite", or a fault.
    """
    wording = statement_of(criterion)
    if criterion.levels or criterion.is_fault or is_about_absence(criterion):
        return False
    lead = re.split(r": | that ", wording, maxsplit=1)[0]  # what follows is the content itself
    if _COUNTS.search(lead) or forbids_something(lead):
        return False
    return bool(_ASKS_FOR_CONTENT.match(wording))


def speaks_of_the_work(text: str) -> bool:
    """Tell whether the text describes work, like "Mentions Paris" and unlike "It is big"."""
    return bool(_SPEAKS_OF_THE_WORK.match(text) or _STARTS_WITH_A_VERB.match(text))


def is_about_actions(criterion: Criterion, task: str) -> bool:
    """Tell whether the criterion is worded as being about what the agent did."""
    wording = statement_of(criterion)
    if _ABOUT_ACTIONS.search(wording):
        return True
    # A task may hand over a meeting's transcript, or ask for one as an output.
    return bool(_NAMES_A_TRANSCRIPT.search(wording)) and "transcript" not in task.lower()


def condition_of(criterion: Criterion) -> str | None:
    """Return the criterion's `applies_if`, else the X in wording like "If X, ...", else None."""
    if criterion.applies_if:
        return criterion.applies_if
    wording = statement_of(criterion)
    found = _CONDITION.match(wording)
    if not found or _HAS_ANOTHER_BRANCH.search(wording):
        return None
    if (end := _SENTENCE_END.search(wording)) and _UNCONDITIONAL.search(wording, end.end()):
        return None
    if found[1].isalpha():  # "If possible, ..." states nothing that the work could show
        return None
    if not (more := _MORE_ALTERNATIVES.match(wording, found.end())):
        return found[1]
    # "If it uses curl, wget or nc, ..." reads much like "If it fails, retries or stops, ...".
    if not (more["subject"] or more.start("comma_or") == more.start()):
        return None
    return wording[found.start(1) : more.end()].rpartition(", ")[0]


def hints_at_pictures(criterion: Criterion) -> bool:
    """Tell whether the criterion speaks of a picture or a chart."""
    return _has(_PICTURES, criterion)


def hints_at_looks(criterion: Criterion, ending: str = "") -> bool:
    """Tell whether the criterion mentions appearance, which a document's extracted text lacks.

    `ending` is the document's file extension, such as "pdf".
    """
    if ending == "pdf" and hints_at_pictures(criterion):
        return True  # a vector chart can't be told apart from a table's borders
    return _has(_LOOKS, criterion) or (ending in ("docx", "odt") and _has(_PAGES, criterion))


def hints_at_comparison(criterion: Criterion) -> bool:
    """Tell whether the criterion compares two parts of the work, as "The totals match" does."""
    return bool(re.search(_COMPARISON, statement_of(criterion)))


def _has(pattern: str, criterion: Criterion) -> bool:
    return bool(re.search(pattern, f"{criterion.name}\n{criterion.description}"))


@lru_cache(maxsize=4096)
def is_worded_as_absence(text: str) -> bool:
    """Tell whether empty work would satisfy the wording, as with "No credential appears"."""
    if not _is_negated(text):
        return False
    return not (_NEGATED_TWICE.search(text) or _ALSO_ASKS_FOR_SOMETHING.search(text))


@lru_cache(maxsize=4096)
def forbids_something(text: str) -> bool:
    """Tell whether any clause of the text rules something out.

    "Uses the vault and never prints a key" does, and so does "Every step is timed".
    """
    if _ALLOWS_NO_EXCEPTION.search(text):
        return True
    return any(map(_is_negated, _CLAUSE_END.split(text)))


def _is_negated(text: str) -> bool:
    has_negation = _STARTS_NEGATED.match(text) or _ENDS_NEGATED.search(text)
    return bool(has_negation) and not _ASKS_DESPITE_A_NEGATION.match(text)
