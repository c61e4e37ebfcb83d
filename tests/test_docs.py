"""The manual's links, modules and commands exist. `benchmarks/manual.py` runs the commands."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from pulsesift.cli import app

CHECKOUT = Path(__file__).parents[1]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md")), *sorted(CHECKOUT.glob("src/**/*.md"))]
TEXTS = {page: page.read_text(encoding="utf-8") for page in PAGES}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", TEXTS[page], re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_links_and_modules_exist(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", TEXTS[page]):
        target = (page.parent / path).resolve() if path else page
        assert target.is_file() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"
    for module in re.findall(r"`(\w+/[\w/]+\.py)`", TEXTS[page]):
        assert (CHECKOUT / module).is_file() or (CHECKOUT / "src/pulsesift" / module).is_file(), module


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\((docs/[\w-]+\.md)", TEXTS[PAGES[0]])) == {
        f"docs/{page.name}" for page in CHECKOUT.glob("docs/*.md")
    }


def test_every_command_shown_takes_its_options():
    blocks = re.findall(r"```sh\n(.*?)```", "".join(TEXTS.values()).replace("\\\n", ""), re.DOTALL)
    lines = re.findall(r"(?:^|\| )pulsesift (.*)", "\n".join(blocks), re.MULTILINE)
    assert len(lines) > 30
    for line in lines:
        command, words = get_command(app), shlex.split(line, comments=True)
        while inner := getattr(command, "commands", None):
            command = inner[words.pop(0)] if words and words[0] in inner else next(iter(inner.values()))
        command.make_context(line, words)
