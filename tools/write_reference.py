"""Generate the manual's reference page from the docstrings, the commands' help and the recipes."""

import inspect
import re
from pathlib import Path

import nbformat
import typer

import opal
from opal.audit import write_audit
from opal.cli import app
from opal.explaining.explanation import Contrast, Explanation
from opal.metrics.scores import MEANINGS, Scores
from opal.pages.guide import Guide
from opal.report import write_report
from opal.training.recipes import RECIPES, make_recipe

PAGE = Path(__file__).resolve().parent.parent / "nbs/manual/09_reference.ipynb"
MEMBERS = {
    "model": (
        opal.Classifier,
        "explain predict logits held_out aim guide suspects explore name_slots save export",
    ),
    "why": (
        Explanation,
        "label confidence boxes contributions remainder weak without_colour promise table of runner_up versus "
        "heat_map boxed picture save",
    ),
    "contrast": (Contrast, "table"),
    "guide": (Guide, "table rows"),
    "scores": (Scores, "table by_class untested confusion"),
}


def entry(name: str, thing: object, heading: str = "###") -> str:
    call = ""
    if callable(thing) and thing not in (opal.OpalError, opal.Classifier):
        plain = [
            each.replace(annotation=each.empty)
            for each in inspect.signature(thing).parameters.values()
            if each.name != "self"
        ]
        call = f"```python\n{name}{inspect.Signature(plain)}\n```\n\n"
    assert thing.__doc__, f"{name} needs a docstring"
    return f"{heading} {name}\n\n{call}{inspect.cleandoc(thing.__doc__)}"


def table(rows: list[list[object]]) -> str:
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def commands() -> list[str]:
    sections = []
    for name, command in typer.main.get_command(app).commands.items():
        rows = [
            [f"`{'/'.join(each.opts + each.secondary_opts)}`", each.help or ""] for each in command.params
        ]
        sections.append(
            f"### opal {name}\n\n{command.help}\n\n"
            + (table([["argument", "meaning"], *rows]) if rows else "")
        )
    return sections


def settings_table(name: str) -> str:
    """Each setting's meaning is the comment beside it in the source."""
    recipe = make_recipe(name)
    source = "".join(map(inspect.getsource, type(recipe).__mro__[-2::-1]))
    meanings = dict(re.findall(r"(?m)^    (\w+): [^\n]*?(?:\(\n[^\n]*?)?  # (.*)$", source))
    values = {key: value for key, value in recipe.record().items() if key not in ("method", "options")}
    rows = [[f"`{key}`", f"`{value}`", meanings.get(key, "")] for key, value in values.items()]
    return table([["setting", f"in `{name}`", "meaning"], *rows])


def recipes() -> list[str]:
    base, rows = make_recipe("paper").record(), []
    for name in [each for each in RECIPES if each not in ("fast", "paper")]:
        recipe = make_recipe(name).record()
        changes = {key: value for key, value in recipe.items() if value != base[key] and key != "options"}
        rows.append(
            [
                f"`{name}`",
                *(
                    ", ".join(
                        f"{key}={value:.4g}" if type(value) is float else f"{key}={value}"
                        for key, value in each.items()
                    )
                    for each in (changes, recipe["options"])
                ),
            ]
        )
    return [
        "## The default settings\n\nThese arguments of `fit` are those of the default recipe, `fast`. "
        f"On the command line each is `--set NAME=VALUE`.\n\n{settings_table('fast')}",
        f"## Recipes\n\nEvery other recipe trains a head by gradient descent.\n\n{settings_table('paper')}",
        table([["recipe", "where it differs from `paper`", "its head's options"], *rows]),
    ]


def cells() -> list[str]:
    functions = {f"opal.{name}": getattr(opal, name) for name in ["fit", "load", "load_data", "evaluate"]}
    functions |= {f"opal.{name}": getattr(opal, name) for name in opal.__all__}
    functions |= {f"{each.__module__}.{each.__name__}": each for each in (write_report, write_audit)}
    texts = ["# Reference\n\n> The main functions, and every command, recipe and score"]
    texts.append("The functions and classes come first, and then the objects that they return.")
    texts += [entry(name, thing, "##") for name, thing in functions.items()]  # the site's search indexes "##"
    texts[2] += "\n\nSee [the default's settings](#the-default-settings) and [the other recipes'](#recipes)."
    for variable, (owner, names) in MEMBERS.items():
        texts.append(f"## {owner.__name__} objects\n\n{inspect.cleandoc(owner.__doc__)}")
        texts += [entry(f"{variable}.{name}", getattr(owner, name)) for name in names.split()]
    meanings = table([["key", "meaning"], *([f"`{key}`", text] for key, text in MEANINGS.items())])
    suffixes = "A score that does not apply is absent. "
    suffixes += "`_low` and `_high` bound a 95% interval, and `_random` and `_centre` are controls."
    return [
        *texts,
        "## Commands",
        *commands(),
        *recipes(),
        f"## The scores\n\n{suffixes}\n\n{meanings}",
    ]


if __name__ == "__main__":
    written = [
        nbformat.v4.new_markdown_cell(text.strip(), id=f"entry-{number}")
        for number, text in enumerate(cells())
    ]
    kernel = {"kernelspec": {"display_name": "python3", "language": "python", "name": "python3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=written, metadata=kernel), PAGE)
