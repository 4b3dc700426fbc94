"""Add an entry to an author's `_toc.yml`, and leave each of its comments and spaces as it is.

PyYAML cannot write a file back as it was typed. But its nodes know their places, so text is inserted there.
"""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

import yaml

from archbook.book.contents import LISTS_OF_ENTRIES, files_listed


def is_listed(text: str, page: str) -> bool:
    """Whether a table of contents names a page, or has a glob that matches it."""
    toc = yaml.safe_load(text)
    for glob in files_listed(toc, "glob"):
        if fnmatchcase(page, glob) and ("**" in glob or glob.count("/") == page.count("/")):
            return True
    return page in files_listed(toc)


def with_page(text: str, page: str, opening: str | None, after: set[str]) -> str:
    """The table of contents with a further page. Raises ValueError if it cannot be added safely.

    Args:
        text: That of `_toc.yml`.
        page: The page to add.
        opening: A page to add above it, of which it is then a section.
        after: It follows the last of these that is listed. If none is, it ends the book.
    """
    root = yaml.compose(text)
    keys = _values(root)
    key = "sections" if "format" in keys else "entries"
    entry = {"file": opening, key: [{"file": page}]} if opening else {"file": page}
    one_line = yaml.safe_dump(entry, default_flow_style=True, sort_keys=False, width=1000).strip()

    if chapters := list(_chapters(root)):
        earlier = [(siblings, node) for siblings, node in chapters if _pages_under(node) & after]
        siblings, last = (earlier or chapters)[-1]
        if siblings.flow_style:
            return inserted(text, last.end_mark.index, f", {one_line}", entry)
        end = len(text[: _end_of_values(last)].rstrip("\r\n"))
        end += len(re.split(r"[\r\n]", text[end:])[0])  # past any comment
        lines = yaml.safe_dump([entry], sort_keys=False).replace("\n  - ", "\n    - ").splitlines()
        indent = " " * siblings.start_mark.column
        return inserted(text, end, "".join(f"\n{indent}{line}" for line in lines), entry)

    # It is the book's first chapter, so their key is missing, or has `[]` or nothing.
    if "format" in keys and keys["format"].value == "jb-book":
        key = "chapters"
    if key not in keys:
        return inserted(text, len(text), f"\n{yaml.safe_dump({key: [entry]}, sort_keys=False)}", entry)
    if isinstance(keys[key], yaml.SequenceNode):
        return inserted(text, keys[key].end_mark.index - 1, one_line, entry)
    return inserted(text, keys[key].end_mark.index, f" [{one_line}]", entry)


def inserted(text: str, position: int, addition: str, item: object) -> str:
    """Insert text into YAML. Raises ValueError if that does more than to add `item` to a list."""
    if "\r\n" in text:
        addition = addition.replace("\n", "\r\n")
    edited = text[:position] + addition + text[position:]
    if _without(yaml.safe_load(edited), item) != _without(yaml.safe_load(text) or {}, item):
        raise ValueError("the edit would change something else")
    return edited


def _values(node: yaml.Node | None) -> dict[str, Any]:
    """The nodes of a mapping's values, by their keys."""
    if not isinstance(node, yaml.MappingNode):
        raise ValueError("an entry has no keys")
    return {str(key.value): value for key, value in node.value}


def _pages_under(node: yaml.Node) -> set[str]:
    return files_listed(yaml.safe_load(yaml.serialize(node)))


def _chapters(node: yaml.Node | None) -> Iterator[tuple[yaml.SequenceNode, yaml.Node]]:
    """The entries that are under no other page, each after the list that holds it."""
    for key in LISTS_OF_ENTRIES:
        siblings = _values(node).get(key)
        if isinstance(siblings, yaml.SequenceNode):
            for entry in siblings.value:
                if _values(entry).keys() & {"file", "glob"}:
                    yield siblings, entry
                else:
                    yield from _chapters(entry)


def _end_of_values(node: yaml.Node) -> int:
    """Where a node's last value ends. A block's own end mark lies beyond any comments that follow it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        if isinstance(node, yaml.MappingNode):
            _, node = node.value[-1]
        else:
            node = node.value[-1]
    return node.end_mark.index


def _without(content: object, item: object) -> object:
    """Parsed YAML without an item, and without the keys that have no value."""
    if isinstance(content, dict):
        values = {key: _without(value, item) for key, value in content.items()}
        return {key: value for key, value in values.items() if value not in (None, [], {})}
    if isinstance(content, list):
        return [_without(value, item) for value in content if value != item]
    return content
