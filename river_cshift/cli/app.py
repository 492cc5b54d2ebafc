"""The commands. What they need is imported when they run, so that `--help` is quick."""

import inspect
from collections.abc import Callable
from importlib import metadata
from typing import Annotated, Any

import typer

from .options import DEFAULT_OUT, AuditOptions, Out, RunOptions

app = typer.Typer(
    help="Find where a model has become less accurate or less fair, and write a report.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they can show local variables, which hold rows
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"river-cshift {metadata.version('river-cshift')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    pass


def _command(options: type) -> Callable[[Callable[[Any], int]], None]:
    """Register a command whose flags and help are a dataclass's fields and docstring."""

    def register(function: Callable[[Any], int]) -> None:
        def call(context: typer.Context, **flags: Any) -> None:
            context.obj.append(function(options(**flags)))

        context = inspect.signature(call).parameters["context"]
        parameters = [context, *inspect.signature(options).parameters.values()]
        call.__dict__["__signature__"] = inspect.Signature(parameters)
        call.__annotations__ = {p.name: p.annotation for p in parameters}
        app.command(function.__name__, help=inspect.getdoc(options))(call)

    return register


@app.command()
def demo(out: Out = DEFAULT_OUT) -> None:
    """Audit and then repair a model on invented loan applications. Needs no data or network."""
    from .demo import show

    show(out)


@_command(AuditOptions)
def audit(options: AuditOptions) -> int:
    from .audit import Audit
    from .job import execute

    return execute(Audit, options)


@_command(RunOptions)
def run(options: RunOptions) -> int:
    from .comparison import Comparison
    from .job import execute

    return execute(Comparison, options)
