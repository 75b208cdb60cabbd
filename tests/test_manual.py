"""The manual's code, commands and links refer to things that exist.

Running every example is too slow for the suite, so .ci/run does that afterwards.
"""

import ast
import inspect
import json
import re
import runpy
import shlex
import tomllib
from pathlib import Path
from pkgutil import resolve_name

import pytest
import typer
from typer.testing import CliRunner

import actlab
from actlab.cli import app

ROOT = Path(__file__).parents[1]
CHECKER = runpy.run_path(str(ROOT / "experiments/check_manual.py"))
PAGES, FENCED, code_of = (CHECKER[name] for name in ("PAGES", "FENCED", "code_of"))
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))

each_page = pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)


class Uses(ast.NodeVisitor):
    """Follows names from actlab's imports, and through calls whose return type is annotated."""

    def __init__(self, code):
        self.known = {}
        self.visit(ast.parse(code))

    def visit_Import(self, node):
        if any(name.name == "actlab" for name in node.names):
            self.known["actlab"] = actlab

    def visit_ImportFrom(self, node):
        for name in node.names if node.module.startswith("actlab") else ():
            self.known[name.asname or name.name] = resolve_name(f"{node.module}.{name.name}")

    def visit_Assign(self, node):
        value = self.visit(node.value)
        self.generic_visit(ast.Tuple(node.targets))
        if isinstance(node.targets[0], ast.Name):
            self.known[node.targets[0].id] = value

    def visit_Name(self, node):
        if isinstance(node.ctx, ast.Store):
            self.known.pop(node.id, None)
        return self.known.get(node.id)

    def visit_Attribute(self, node):
        owner = self.visit(node.value)
        if inspect.ismodule(owner):
            return resolve_name(f"{owner.__name__}.{node.attr}")
        if inspect.isclass(owner) and not node.attr.endswith("_"):  # as set by an estimator's fit
            fields = [name for base in owner.__mro__ for name in inspect.get_annotations(base)]
            is_field = node.attr in fields or f" {node.attr}: " in (owner.__doc__ or "")
            return None if is_field else getattr(owner, node.attr)
        return None

    def visit_Call(self, node):
        function = self.visit(node.func)
        self.generic_visit(ast.Tuple([*node.args, *node.keywords]))
        if not inspect.isfunction(function):
            return None
        signature = inspect.signature(function)
        signature.bind_partial(**{each.arg: None for each in node.keywords if each.arg})
        made = signature.return_annotation
        return made if inspect.isclass(made) and made.__module__.startswith("actlab") else None


def prose_of(path):
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".ipynb":
        cells = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "markdown"]
        text = "\n".join("".join(cell["source"]) for cell in cells)
    return FENCED.sub("", text)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


@each_page
def test_the_examples_use_names_and_keywords_that_exist(page):
    Uses(code_of(page, ("python", "py")))


@pytest.mark.parametrize(
    "mistake",
    [
        "actlab.fitt(X, y)",
        "from actlab.plots import plot_nothing",
        "print(actlab.fit(X, y, units=3))",
        "model = actlab.fit(X, y); model.predict_interval(X, alpha=0.1)",
        "actlab.sweep(X, y).winner",
    ],
)
def test_a_mistaken_example_is_caught(mistake):
    with pytest.raises((AttributeError, TypeError)):
        Uses(f"import actlab\n{mistake}")


@each_page
def test_the_commands_and_their_options_exist(page):
    commands = typer.main.get_command(app).commands
    lines = code_of(page, ("", "sh", "bash", "console")).replace("\\\n", " ")
    for line in re.findall(r"^actlab (\w.*)", lines, re.MULTILINE):
        name, *words = shlex.split(line, comments=True)
        known = {flag for each in commands[name].params for flag in each.opts + each.secondary_opts}
        assert {word.split("=")[0] for word in words if word.startswith("--")} <= {*known, "--help"}


def test_the_command_knows_its_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert CliRunner().invoke(app, ["--version"]).output == f"actlab {project['version']}\n"


@pytest.mark.parametrize("path", [*PAGES.values(), *NOTEBOOKS], ids=lambda path: path.stem)
def test_the_links_and_the_names_in_the_text_lead_somewhere(path):
    text = prose_of(path)
    for dotted in re.findall(r"`(actlab(?:\.\w+)+)", text):
        resolve_name(dotted)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text):
        target = path.parent / file if file else path
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"


def test_the_reference_covers_every_public_name():
    _, *sections = re.split(r"^## ", prose_of(PAGES["api"]), flags=re.MULTILINE)
    text_of = dict(section.split("\n", 1) for section in sections)
    packages = [name for name in actlab.__all__ if inspect.ismodule(getattr(actlab, name))]
    missing = [
        f"{module}.{name}"
        for module in ["actlab", "actlab.experiment", *(f"actlab.{name}" for name in packages)]
        for name in resolve_name(module).__all__
        if f"`{name}`" not in text_of.get(module, "") and f"{module}.{name}" not in text_of
    ]
    assert not missing, "Run python docs/make_api.py"


def test_the_checker_runs_a_pages_blocks_in_order_and_names_the_failing_line(tmp_path):
    page = tmp_path / "page.md"
    blocks = ["python\nname = 'lab.csv'", "py\nnot run", "python\nopen(name).close()\n1 / 0"]
    page.write_text("".join(f"Text.\n```{block}\n```\n" for block in blocks))
    outcome = CHECKER["run"](page)
    assert outcome.returncode
    assert "line 12" in outcome.stdout
    assert "ZeroDivisionError" in outcome.stdout
