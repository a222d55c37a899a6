"""The guides work as they are written. tests/vllm follows the one on serving."""

import re
from pathlib import Path

import pytest
from conftest import ROOT
from guides import follow

pytestmark = pytest.mark.skipif(
    Path("/run/hone/honed.sock").exists(), reason="This host runs hone's service."
)


def test_speeding_up_a_model(tmp_path):
    output = follow("model", tmp_path)
    assert re.findall(r"^(?:before|after|compiled): +(\w+)", output, re.MULTILINE) == ["States"] * 4
    assert "left to Inductor" in output


def test_tuning_a_shape(tmp_path):
    output = follow("shape", tmp_path)
    assert re.search(r"^12x1024x4096 .*nearest.*^12x1024x4096 .*range", output, re.M | re.S)
    assert "qkv" in (tmp_path / "report.html").read_text()


def test_tuning_your_own_kernel(tmp_path):
    output = follow("kernel", tmp_path)
    assert output.count("and should be") == 2
    assert "gives 1040.0" in output


def test_running_the_service(tmp_path):
    output = follow("service", tmp_path)
    assert re.search(r'^hone_jobs_total{.*state="done"} 1$', output, re.MULTILINE)
    assert "trainer" in output
    assert (tmp_path / "service/backup.db").exists()


def test_running_a_fleet(tmp_path):
    assert re.search(r"tuned on (first|second)", follow("fleet", tmp_path))


def anchors_of(page):
    text = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_every_link_in_the_docs_leads_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https:)([^)#\s]*)#?([^)\s]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
