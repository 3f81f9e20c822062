"""Multiple choice: the options of a question, and the one that a reply picks."""

import re
from functools import cached_property

from uarcs.answers.excerpts import MOST_ANSWER_CHARS, both_ends
from uarcs.answers.format import BOX_CUE, AnswerFormat
from uarcs.answers.kinds import prose
from uarcs.answers.markup import last_marked, without_text_commands
from uarcs.core.segmenter import split_steps

Options = tuple[tuple[str, str], ...]
"""Each option's label, in capitals, and its text."""

_LABELS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
# From the least to the most easily mistaken for ordinary prose.
_OPTION_STYLES = [
    re.compile(r"^[ \t*-]*[(\[]?([A-Za-z])[.):\]]\**[ \t]+", re.MULTILINE),
    re.compile(r"(?<!\S)\(?([A-Za-z])\)[ \t]+"),
    re.compile(r"(?:(?<=[?:] )(?=A)|(?<=\s)(?!A))([A-Z])[.:][ \t]+"),
]
_SUBQUESTION = re.compile(
    r"(?:find|what|how|why|compute|calculate|prove|show|explain|determine)\b", re.IGNORECASE
)
_LONE_LABEL = re.compile(r"(?:option |choice )?[(\[]?([a-z])[.):\]]*", re.IGNORECASE)
_LEADING_LABEL = re.compile(r"[(\[]?([A-Z])(?:[.):\],]|\s*\n| [-(]| (?:because|since|as)\b)|\(?([a-z])\)")
_MENTIONED_LABEL = re.compile(
    r"\(([A-Z])\)|\b(?i:option|choice|letter)(?: is)?:?\s+([A-Z])\b"
    r"|(?<![\w°])([A-Z])(?:\)| is (?:the )?(?:correct|right|best))"
    r"|(?:\bis|\bbe|:|\bchoose|\bpick|\bwith) ([A-Z])(?:[.,:]|\s*\Z)"
)
_REJECTION = re.compile(r"\b(?:incorrect|wrong|not (?:correct|right|the answer)|ruled out|eliminated?)\b")


def find_options(question: str) -> Options:
    """The last run of options labelled A, B, ...; empty if the question has none."""
    for style in _OPTION_STYLES:
        run: list[re.Match[str]] = []
        latest: list[re.Match[str]] = []
        for label in style.finditer(question):
            if label[1] in "Aa":
                run = [label]
            elif run and ord(label[1]) == ord(run[-1][1]) + 1:
                run.append(label)
                latest = run
        ends = [label.start() for label in latest[1:]] + [len(question)]
        options = tuple(
            (label[1].upper(), question[label.end() : end].partition("\n")[0].strip(" ,;\r"))
            for label, end in zip(latest, ends, strict=False)
        )
        # "(a) Find x. (b) Find y." are parts of a problem, not options.
        if options and not (latest[0][1] == "a" and all(_SUBQUESTION.match(text) for _, text in options)):
            return options
    return ()


class Choice(AnswerFormat):
    kind, precedence, max_tokens, cue = "choice", 2, 512, BOX_CUE

    @staticmethod
    def is_asked_by(question: str) -> bool:
        return bool(find_options(question))

    @cached_property
    def options(self) -> Options:
        return find_options(both_ends(self.question))

    def find(self, reply: str) -> str | None:
        """The label that a reply marks, opens with, or names or quotes last."""
        reply, options = reply[-MOST_ANSWER_CHARS:], self.options
        if marked := last_marked(reply):
            if marked.content is None:
                return None
            if label := _label(marked.content, options) or _named(marked.content, options):
                return label
        reply = both_ends(reply)
        sentences = split_steps(reply)
        lists_options = sum(bool(_LEADING_LABEL.match(_plain(sentence))) for sentence in sentences) > 1
        if not lists_options and not _REJECTION.search(sentences[0]) and (label := _label(reply, options)):
            return label
        for sentence in reversed(sentences):
            is_listed = lists_options and _LEADING_LABEL.match(_plain(sentence)) and "correct" not in sentence
            if not is_listed and not _REJECTION.search(sentence) and (label := _named(sentence, options)):
                return label
        return None

    def compare(self, a: str, b: str) -> bool:
        return (_label(a, self.options) or prose.key(a)) == (_label(b, self.options) or prose.key(b))


def _plain(text: str) -> str:
    return without_text_commands(text).replace("*", "").replace("$", "").strip()


def _is_offered(label: str, options: Options) -> bool:
    return label in (dict(options) or _LABELS)


def _label(text: str, options: Options) -> str | None:
    """The option that a text is, or starts with the label of."""
    text = _plain(text)
    lone = _LONE_LABEL.fullmatch(text)
    if lone and _is_offered(lone[1].upper(), options):
        return lone[1].upper()
    wording = prose.key(text)
    for label, option in options:
        if wording == prose.key(_plain(option)):
            return label
    if leading := _LEADING_LABEL.match(text):
        label = (leading[1] or leading[2]).upper()
        return label if _is_offered(label, options) else None
    return None


def _named(sentence: str, options: Options) -> str | None:
    """The one option that a sentence names by its label or, failing that, quotes."""
    sentence = _plain(sentence)
    labels = {"".join(groups) for groups in _MENTIONED_LABEL.findall(sentence)}
    labels = {label for label in labels if _is_offered(label, options)}
    if not labels:
        wording = f" {prose.key(sentence)} "
        keys = {label: f" {prose.key(_plain(option))} " for label, option in options}
        quoted = {label: option for label, option in keys.items() if option.strip() and option in wording}
        # "salt water" is quoted, not "water".
        labels = {
            label
            for label, option in quoted.items()
            if not any(option != other and option in other for other in quoted.values())
        }
    return labels.pop() if len(labels) == 1 else None
