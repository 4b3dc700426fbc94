"""Write a `dataset.yml` for people to edit, and change one that they have edited."""

import textwrap
from collections.abc import Collection, Iterator
from typing import Any

import yaml

from archbook.data.spec import DatasetSpec
from archbook.data.spec_file import SCHEMA_FILE

_FIRST_KEYS = ("format", "title", "evidence", "baseline", "files")
_EXAMPLES: dict[str, Any] = {
    "description": "What differs between the variants, and what is held fixed.",
    "scale": "125M to 1.3B parameters",
    "source": {"text": "Who ran these, and when.", "licence": "CC-BY-4.0"},
    "labels": {"swa": "Sliding window"},
    "where": {"step": ">=100"},
    "derive": {"tokens": "step * 524288"},
}


class _Dumper(yaml.SafeDumper):
    def choose_scalar_style(self) -> str:
        """PyYAML reads the line break U+0085 back as a space, unless double quotes make it an escape."""
        return '"' if "\x85" in self.event.value else super().choose_scalar_style()  # type: ignore[union-attr]


def spec_text(spec: DatasetSpec, guessed: Collection[str], claim_kind: str) -> str:
    """A dataset.yml with a comment over each key, and commented examples of some that are left out."""
    given = {"format": spec.format, **spec.model_dump(mode="json", exclude_defaults=True)}
    if spec.claims:
        given["claims"] = [
            {"kind": claim.kind, **claim.model_dump(exclude_defaults=True)} for claim in spec.claims
        ]
    # The schema lies in the book's data folder, so editors find it with no network.
    blocks = [f"# yaml-language-server: $schema=../../{SCHEMA_FILE}\n"]
    for key in dict.fromkeys([*_FIRST_KEYS, *given]):
        if key in given:
            remark = " Check it: archbook had to guess." if key in guessed else ""
            blocks.append(_comment(key, remark) + _entry(key, given[key]))
    examples = {**_EXAMPLES, "claims": [{"kind": claim_kind, "margin": 1.0}]}
    for key, example in examples.items():
        if key not in given:
            blocks.append(_comment(key, " For example:") + textwrap.indent(_entry(key, example), "# "))
    return "\n".join(blocks)


def edit_spec_text(text: str, old: DatasetSpec, new: DatasetSpec) -> str:
    """Change the text of `old` to hold the values of `new`. Comments, and all else, stay as typed."""
    before = old.model_dump(mode="json", exclude_defaults=True)
    after = new.model_dump(mode="json", exclude_defaults=True)
    root = yaml.compose(text)
    assert root is not None  # it was read as `old`
    changes = sorted(_changed_nodes(root, before, after), key=lambda change: change[0].start_mark.index)
    for node, value in reversed(changes):  # from the end, so that the positions stay valid
        text = _replace_node(text, node, value)
    in_text = {key.value for key, _ in root.value}
    for key, value in after.items():
        if key not in in_text:
            text = f"{text.rstrip()}\n\n{_comment(key, '')}{_entry(key, value)}"
    return text


def _changed_nodes(mapping: yaml.Node, before: Any, after: Any) -> Iterator[tuple[yaml.Node, Any]]:
    """The smallest nodes whose values change, each with its new value."""
    for key, node in mapping.value:
        old, new = before.get(key.value), after.get(key.value)
        if old == new:
            continue
        if isinstance(node, yaml.MappingNode) and old and new and old.keys() == new.keys():
            yield from _changed_nodes(node, old, new)
        else:
            yield node, new


def _replace_node(text: str, node: yaml.Node, value: Any) -> str:
    """The value goes on its key's line, unless a comment stands between the two."""
    head = text[: node.start_mark.index]
    head = f"{head.rstrip()} " if head.rstrip().endswith(":") else f"{head}  "
    return head + _in_one_line(value) + text[_end_of(node) :]


def _end_of(node: yaml.Node) -> int:
    """Where a node's last value ends. YAML ends an indented block at the next key, past its comment."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        last = node.value[-1]
        return _end_of(last[1] if isinstance(last, tuple) else last)
    return node.end_mark.index


def _in_one_line(value: Any) -> str:
    listed = yaml.dump(
        [value], Dumper=_Dumper, default_flow_style=True, allow_unicode=True, sort_keys=False, width=2**31
    )
    return listed.strip()[1:-1]


def _comment(key: str, remark: str) -> str:
    text = f"{DatasetSpec.model_fields[key].description}{remark}"
    return textwrap.fill(text, 100, initial_indent="# ", subsequent_indent="# ") + "\n"


def _entry(key: str, value: Any) -> str:
    return yaml.dump({key: value}, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=1000)
