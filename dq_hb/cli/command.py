"""A command that never drops a value from its command line."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand, TyperOption


class StrictCommand(TyperCommand):
    """Refuses a repeat of an option that takes one value, where Typer would keep only the last."""

    # The context's class is Click's or Typer's own, depending on Typer's release.
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, parameters = self.make_parser(ctx).parse_args(list(args))
        options = [option for option in parameters if isinstance(option, TyperOption)]
        for option, count in Counter(options).items():
            if count > 1 and not (option.multiple or option.is_flag):
                ctx.fail(f"{option.opts[0]} takes one value, but was given {count} times.")
        return super().parse_args(ctx, args)
