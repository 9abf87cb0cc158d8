"""An edit's flags and notes in Data Docs."""

from collections.abc import Mapping
from html import escape
from typing import Any

from great_expectations.render import RenderedStringTemplateContent, RenderedTableContent

# What the table shows of a flag, of those that its edit gives.
_FIGURES = ("reason", "fields", "value", "reference", "lower", "upper", "broken")


def sentence_block(sentence: str, tag: str = "span") -> RenderedStringTemplateContent:
    """A template is HTML in which `$` starts a parameter. Older GX does not escape parameters."""
    template = {"template": escape(sentence).replace("$", "&#36;"), "params": {}, "tag": tag}
    return RenderedStringTemplateContent(string_template=template)


def finding_blocks(account: Mapping[str, Any]) -> list[Any]:
    """The notes of GX's `result`, and a table of its highest-scoring flags."""
    details = account.get("details", {})
    blocks: list[Any] = []
    if notes := details.get("notes"):
        blocks.append(sentence_block(" ".join(notes), "p"))
    if not (flags := details.get("flags")):
        return blocks
    if len(flags) < account["unexpected_count"]:
        cap = (
            f"The table has the {len(flags):,} highest-scoring of {account['unexpected_count']:,} "
            "flagged units. For more, raise partial_unexpected_count in the result format."
        )
        blocks.append(sentence_block(cap, "p"))
    # GX sorts a saved flag's fields, so their order does not tell which are the key.
    key = details.get("key", account.get("unexpected_index_column_names") or [])
    key = [name for name in key if name in flags[0]]
    figures = [name for name in _FIGURES if any(flag.get(name) is not None for flag in flags)]
    cells: list[Any] = [
        [*(_label(flag[name]) for name in key), *(_figure(flag[name]) for name in figures)]
        for flag in flags
    ]
    header: list[Any] = [_label(name) for name in [*key, *figures]]
    return [*blocks, RenderedTableContent(cells, header_row=header)]


def _label(value: object) -> str:
    """Data Docs take a table's cells for HTML."""
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return "" if value is None else escape(str(value))


def _figure(value: object) -> str:
    return f"{value:,.9g}" if isinstance(value, float) else _label(value)
