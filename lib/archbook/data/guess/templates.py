"""Propose templates for the runs' names, from those names that hold the baseline's.

A name's *shape* is the name with fields in place of its seed, size and date, and a mark in place of the
baseline: gpt_dense_s1 has the shape gpt_MARK_s{seed}. Each shape gives a few templates, such as
/{variant}_s{seed} and /gpt_{variant}_s{seed}. `layouts.py` tries them.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import product

from archbook.data.guess.baseline import word_pattern
from archbook.data.model import group_by
from archbook.data.names import is_usual_baseline, split_off_shared_ends
from archbook.data.run_names import DATE, OR, RESUMED, SIZE, template_to_regex

CONTEXT = "{context}"
"""The field for what every arm's runs differ in, such as a task or a learning rate."""
_MARK = "\0"

_SEED_LABEL = r"(?:(?<![a-z0-9])s|seed[-_=: ]*|(?<![a-z0-9])(?:run|trial|rep)[-_= ]?)"
_SIZE_LIKE_A_SEED = r"(?<![a-z0-9])s(?:8|14|16|32|64|128|256|512|1024|2048)(?!\d)"
"""vit_s16 has patches of 16, and gpt_s512 sequences of 512."""
ONLY_A_SEED = re.compile(rf"(?i)(?!{_SIZE_LIKE_A_SEED})(?:{_SEED_LABEL}|version_)?\d+")
_SPELT_OUT_SEED = re.compile(r"(?i)(seed[-_=: ]*)\d+(?![a-z0-9]|\.\d)")
_SEED = re.compile(rf"(?i)(?!{_SIZE_LIKE_A_SEED})({_SEED_LABEL})\d+(?![a-z0-9]|\.\d)")
_SIZE = re.compile(rf"(?i)(?<![a-z0-9.]){SIZE}(?![a-z0-9])")
_DATE = re.compile(rf"(?<![^\W_]){DATE}(?![^\W_])")
_LAST_NUMBER = re.compile(r"([-_/ ])\d+$")
_FIELDS_AND_SLASHES = re.compile(
    rf"(?i)((?:[-_ .,]*(?:(?:{_SEED_LABEL}|/version_)?\{{seed\}}|\{{size\}}|\{{date\}})[-_ .,]*|/)+)"
)
"""Splitting a shape on this gives its free text at the even positions, and its fields at the odd."""

_MOST_SHAPES = 12
"""Each template is tried on every name, so only so many shapes of one kind propose any."""
_MOST_VARYING_FOLDERS = 3
"""Of those that may be a task or an id. The templates grow as 3 to this power."""


def propose_templates(names: Sequence[str], baseline: str) -> Iterator[tuple[str, bool, bool]]:
    """Each template that the names with the baseline in them give, and two facts about it.

    The first is whether the baseline was all of a folder's or file's name, but for its seed, size and date.
    The second is whether its seed is a final number with no label, which may as well be a setting.
    """
    word = word_pattern(baseline)
    plain = []
    for name in names:
        if name == baseline or not re.search(r"[{}*]", name):  # these would be read as fields
            plain += [mark_seed(name[: at.start()] + _MARK + name[at.end() :]) for at in word.finditer(name)]
    with_size = list(map(_mark_size, plain))
    with_bare_seed = [_LAST_NUMBER.sub(r"\1{seed}", shape) for shape in with_size if "{seed}" not in shape]
    seed_is_bare: dict[str, bool] = {}
    whole = set()
    for shapes, is_bare in ((with_size, False), (plain, False), (with_bare_seed, True)):
        distinct = list(dict.fromkeys(shapes))
        for shape in distinct[:_MOST_SHAPES]:
            for template, is_whole in _templates_of(shape, distinct, names):
                seed_is_bare.setdefault(template, is_bare)
                if is_whole:
                    whole.add(template)
    return ((template, template in whole, is_bare) for template, is_bare in seed_is_bare.items())


def possible_arms(names: Sequence[str]) -> list[str]:
    """With no baseline typed: the pieces of the first name with a usual baseline, and of the very first."""
    usual = [name for name in names if any(map(is_usual_baseline, name.split("/")))]
    pieces = []
    for name in (*usual[:1], *names[:1]):
        pieces += _FIELDS_AND_SLASHES.split(_mark_size(mark_seed(name)))[::2]
    return [piece for piece in dict.fromkeys(pieces) if piece]


def mark_seed(name: str) -> str:
    """The name with fields for its seed and any date: dense_s1 gives dense_s{seed}."""
    seed = _SPELT_OUT_SEED if _SPELT_OUT_SEED.search(name) else _SEED
    name = seed.sub(r"\1{seed}", _DATE.sub("{date}", name), count=1)
    if "{seed}" not in name:  # CleanRL's ENV__NAME__SEED__TIME
        name = re.sub(r"(?<=__)\d+(?=__\{date\})", "{seed}", name)
    if "{seed}" in name:  # a seed's further versions are its resumes
        name = re.sub(r"(?<=/version_)\d+$", "*", name)
        name = re.sub(rf"(?<=\{{seed\}}){RESUMED}(?=$|/)", "", name)
    return name


def widen(start: str, names: Sequence[str], first: Sequence[str] = ()) -> str:
    """A template whose alternatives read all the names, whichever way they spell their seeds.

    `start` ends in {variant}, which takes all of a name that has no seed. The `first` alternatives lead.
    """
    alternatives, some_lack_seeds = list(first), False
    by_ending = group_by(names, lambda name: "".join(_FIELDS_AND_SLASHES.split(mark_seed(name))[-2:]))
    for ending, with_ending in by_ending.items():
        if ending.endswith("{seed}") and len(with_ending) > 1:
            alternatives.append(start + ending)
        else:
            some_lack_seeds = True
    if some_lack_seeds:
        alternatives.append(start)
    return OR.join(dict.fromkeys(alternatives))


def _mark_size(shape: str) -> str:
    return _SIZE.sub("{size}", shape, count=1)


def _templates_of(shape: str, shapes: Sequence[str], names: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """One shape's templates, each with whether the baseline is all of its piece of the name."""
    pieces = _FIELDS_AND_SLASHES.split(shape)
    index = next(index for index, piece in enumerate(pieces) if _MARK in piece)
    head, piece, tail = "".join(pieces[:index]), pieces[index], "".join(pieces[index + 1 :])

    # The variant is the whole piece, or only the baseline's part of it, or that beside a context.
    forms = {"{variant}": piece == _MARK}
    forms.setdefault(piece.replace(_MARK, "{variant}"), False)
    alike = [other for other in shapes if other.startswith(head) and other.endswith(tail)]
    context_form, contexts = _find_context([other[len(head) : len(other) - len(tail)] for other in alike])
    if context_form:
        forms[context_form] = False

    paths = [name.split("/") for name in names if name.count("/") == shape.count("/")]
    for form, is_whole in forms.items():
        for template in _loosen_folders(head + form + tail, paths):
            yield template, is_whole
            if form == context_form:  # the contexts and the variants may both hold separators
                either = "|".join(map(re.escape, sorted(contexts, key=len, reverse=True)))
                yield template_to_regex(template).replace("context>[^/]+?", f"context>{either}"), False


def _find_context(pieces: Sequence[str]) -> tuple[str | None, list[str]]:
    """cifar_MARK and mnist_MARK give {context}_{variant}, and the contexts cifar and mnist."""
    pieces = [piece for piece in pieces if _MARK in piece and "/" not in piece]
    if len(pieces) > 1:
        head, contexts, tail = split_off_shared_ends(pieces, "-_ ")
        if _MARK in head + tail and all(contexts):
            return (head + CONTEXT + tail).replace(_MARK, "{variant}"), contexts
    return None, []


def _loosen_folders(template: str, paths: Sequence[Sequence[str]]) -> Iterator[str]:
    """A folder in which the paths differ stays as it is, becomes a star, or becomes the one context."""
    options, varying = [], 0
    for level, folder in enumerate(template.split("/")):
        is_free = varying < _MOST_VARYING_FOLDERS and "{variant}" not in folder
        texts = {path[level] for path in paths}
        if is_free and not all(map(re.compile(template_to_regex(f"/{folder}")).search, texts)):
            fields = "".join(_FIELDS_AND_SLASHES.split(folder)[1:])
            options.append([folder, "*", CONTEXT + fields])
            varying += 1
        else:
            options.append([folder])
    for folders in product(*options):
        loosened = "/" + "/".join(folders)
        if loosened.count(CONTEXT) <= 1:
            yield loosened
