"""The designer's jobs, from end to end in Chromium."""

import re
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
import skimage.data
from playwright.sync_api import expect

import sfumato
from designing import CHROMIUM, chromium, drag, middle_of, serving, settle

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
TIPPER = (Path(__file__).parents[3] / "docs/examples/tipper.yaml").read_text()


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    expect.set_options(timeout=30_000)
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda m: ("Policy" in m.text or "of 500" in m.text) and faults.append(m.text))
        yield page
        assert faults == []


@pytest.fixture
def rules(tmp_path):
    (tmp_path / "rules.yaml").write_text("# Mine.\n" + TIPPER)
    return tmp_path / "rules.yaml"


def visit(page, server):
    page.goto(server.address)
    settle(page)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def save(page):
    page.keyboard.press("Control+s")
    settle(page)


def on_result(page, x, y, size):
    """Where a pixel of a square image is, under a wipe."""
    box = page.locator(".canvases").bounding_box()
    scale = box["height"] / size
    return box["x"] + box["width"] / 2 + (x + 0.5 - size / 2) * scale, box["y"] + (y + 0.5) * scale


def shown(page, points):
    """The red of the result's canvas at points of the page."""
    return page.locator("canvas.result").evaluate(
        """(canvas, points) => {
            const box = canvas.getBoundingClientRect(), pen = canvas.getContext("2d");
            return points.map(([x, y]) => pen.getImageData(x - box.left, y - box.top, 1, 1).data[0]);
        }""",
        points,
    )


def test_tuning_a_detector_on_a_folder_with_truth(page, tmp_path):
    image, truth = skimage.data.camera()[100:164, 200:264], np.zeros((64, 64), np.uint8)
    truth[32] = 255
    for name in ("a", "b"):
        sfumato.write_image(tmp_path / f"set/images/{name}.png", image if name == "a" else image.T.copy())
        sfumato.write_image(tmp_path / f"set/groundtruth/{name}.png", truth)
    original = sfumato.default_engine().registry.find("fuzzy-sobel-rules", "fuzzy-system").load().read_text()
    (rules := tmp_path / "mine.yaml").write_text(original)
    with serving(rules, tmp_path / "set") as server:
        visit(page, server)
        assert page.locator(".histogram").count() == 3
        drag(page, middle_of(page.get_by_role("slider", name="dy middle: mean")), 60)
        save(page)
        system, before = sfumato.FuzzySystem.load(rules), sfumato.FuzzySystem.load("fuzzy-sobel")
        assert (system.inputs[0], system.inputs[1] == before.inputs[1]) == (before.inputs[0], False)
        assert "middle: gaussian((low + high) / 4 + 0.2" in rules.read_text()
        assert rules.read_text().startswith(original[: original.index("  dy:")])
        edges = sfumato.detect(image, rules, dtype="uint8")
        score = sfumato.evaluate_edges([sfumato.detect(image, rules)], [truth]).ods
        expect(page.get_by_label("Score")).to_contain_text(f"{score:.3f}")

        button(page, "Wipe").click()
        page.get_by_role("slider", name="Wipe").press("Home")
        settle(page)
        places = [(x, y) for x in range(5, 64, 9) for y in range(5, 64, 9)]
        points = [on_result(page, x, y, 64) for x, y in places]
        assert np.abs(np.array(shown(page, points)) - [edges[y, x] for x, y in places]).max() <= 1

        page.mouse.click(*on_result(page, 20, 30, 64))
        expect(page.get_by_label("Inspector")).to_contain_text("Pixel 20, 30")
        expect(page.get_by_label("The set of edges")).to_be_visible()
        button(page, "Show where rule 2 fires").click()
        settle(page)
        assert np.abs(np.array(shown(page, points)) - [edges[y, x] for x, y in places]).max() > 20
        page.keyboard.press("Escape")
        button(page, "Next image").click()
        button(page, "Undo").click()
        save(page)
        assert rules.read_text() == original
        assert "b.png" in page.get_by_label("Image", exact=True).input_value()

        button(page, "Download…").click()
        with page.expect_download() as download:
            page.get_by_label("Detector").get_by_text("ONNX").click()
        download.value.save_as(onnx := tmp_path / download.value.suggested_filename)
        assert np.abs(sfumato.detect(image, onnx) - sfumato.detect(image, rules)).max() < 2e-3


def test_writing_rules_and_terms_by_keyboard(page, rules, tmp_path):
    (tmp_path / "rows.csv").write_text("service,food\n3,8\n9,9\n")
    with serving(rules, tmp_path / "rows.csv") as server:
        visit(page, server)
        button(page, "Inspect row 1").press("Enter")
        expect(page.locator("output[aria-label=tip]")).to_have_text("11.76")

        page.get_by_label("New rule").focus()
        for begun in ("i", "fo", "i", "b", "t", "t", "i", "us"):
            page.keyboard.type(begun)
            page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator(".rule").last).to_contain_text("never fires")

        enter(page, "Rule 2", "if service is god then tip is usual")
        expect(page.locator(".rule.faulty")).to_contain_text("did you mean 'good'")
        expect(page.get_by_role("alert")).to_contain_text("last good picture")
        save(page)
        assert rules.read_text() == "# Mine.\n" + TIPPER
        button(page, "Undo that").press("Enter")

        page.get_by_role("slider", name="food bad: zero at").press("ArrowRight")
        enter(page, "Name of the term", "<img src=x>")
        enter(page, "Weight of rule 4", "0.25")
        page.get_by_label("Rule 2 is on").press("Space")
        button(page, "Settings").press("Enter")
        page.get_by_label("conjunction").last.select_option("product")
        save(page)
        expected = (
            TIPPER.replace("bad: ramp(4,", "bad: ramp(4.05,")
            .replace("- if service is good then tip is usual", "- '# if service is good then tip is usual'")
            .replace("with 0.5", "with 0.25")
        ) + "  - if food is bad then tip is usual\nconjunction: product\n"
        assert rules.read_text() == "# Mine.\n" + expected.replace("bad:", "<img src=x>:").replace(
            "bad", '"<img src=x>"'
        )
        page.evaluate("localStorage.clear()")
        visit(page, server)
        expect(page.get_by_label("Rule 2 is on")).not_to_be_checked()
        assert (page.locator("img").count(), button(page, "<img src=x>").count()) == (1, 1)


def test_no_work_is_lost_to_an_editor_a_reload_or_a_stopped_server(page, rules):
    with serving(rules) as server:
        visit(page, server)
        rules.write_text(first := TIPPER.replace("with 0.5", "with 0.6"))
        expect(page.get_by_label("Weight of rule 4")).to_have_value("0.6")
        enter(page, "Weight of rule 1", "0.3")
        settle(page)
        visit(page, server)
        expect(page.get_by_label("Weight of rule 1")).to_have_value("0.3")
    expect(page.get_by_role("alert")).to_contain_text("has stopped")
    page.locator("input.weight").first.focus()
    expect(page.locator("input.weight").first).not_to_be_focused()
    rules.write_text(second := first.replace("with 0.6", "with 0.7"))
    with serving(rules, port=urlsplit(server.address).port) as server:
        visit(page, server)
        button(page, "Keep both").click()
        save(page)
        both = second.replace("is small\n", "is small with 0.3\n")
        assert rules.read_text() == both

        enter(page, "Weight of rule 1", "0.1")
        settle(page)
        rules.write_text(both.replace("0.3", "0.9"))
        expect(page.get_by_role("dialog")).to_contain_text("with 0.9")
        assert button(page, "Keep both").count() == 0
        page.get_by_text("Take the file").click()
        expect(page.get_by_label("Weight of rule 1")).to_have_value("0.9")
        button(page, "Undo").click()
        expect(page.get_by_label("Weight of rule 1")).to_have_value("0.1")


def test_a_file_that_was_deleted_while_the_page_was_closed_can_be_saved_again(page, rules):
    with serving(rules) as server:
        visit(page, server)
        page.goto("about:blank")
        rules.unlink()
        visit(page, server)
        expect(page.locator(".notices")).to_contain_text("no longer on disk")
        save(page)
    assert rules.read_text() == "# Mine.\n" + TIPPER


def test_an_empty_file_starts_from_an_example(page, rules):
    rules.write_text("\n")
    with serving(rules) as server:
        visit(page, server)
        page.get_by_text("Tune a controller").click()
        expect(page.get_by_label("Rule 1", exact=True)).to_be_visible()
        save(page)
    assert len(sfumato.FuzzySystem.load(rules).inputs) == 2


def test_long_names_and_rules_are_shown_whole(page, rules):
    rule = "if " + " and ".join(["service is good"] * 9) + " then tip is usual"
    rules.write_text(f"{TIPPER}  - {rule}\n".replace("food", "mean_9x9_of_channel_gfp"))
    with serving(rules) as server:
        visit(page, server)
        for label in ("Rule 5", "Name of mean_9x9_of_channel_gfp"):
            fits = "(e) => e.scrollWidth <= e.clientWidth + 1 && e.scrollHeight <= e.clientHeight + 1"
            assert page.get_by_label(label, exact=True).evaluate(fits)


def test_a_new_file_is_learned_from_strokes(page, tmp_path):
    image = np.repeat([[40, 210]], 32, axis=1).repeat(64, axis=0).astype(np.uint8)
    sfumato.write_image(tmp_path / "two.png", image)
    with serving(tmp_path / "new.yaml", tmp_path / "two.png") as server:
        visit(page, server)
        page.get_by_text("Learn from strokes").click()
        button(page, "Wipe").click()
        settle(page)
        drag(page, on_result(page, 28, 10, 64), -100, 200)
        page.get_by_label("Paint object").click()
        drag(page, on_result(page, 36, 10, 64), 100, 200)
        button(page, "Learn").click()
        expect(page.locator(".notices")).to_contain_text("learned from your strokes")
        settle(page)
        page.reload()
        settle(page)
        assert button(page, "Undo").is_enabled()
        button(page, "Text").click()
        expect(page.get_by_label("The rule file")).not_to_have_value(re.compile("A first guess"))
        save(page)
    assert sfumato.apply(image, tmp_path / "new.yaml")[32, [8, 56]].tolist() == [1, 2]


def test_objects_are_outlined_by_grade(page):
    with serving() as server:
        visit(page, server)
        page.get_by_text("Grade objects").click()
        expect(page.locator(".keys")).to_contain_text("small10medium10large4")
        page.get_by_label("Rule 3 is on").click()
        expect(page.locator(".keys")).to_contain_text("undecided")
        expect(page.get_by_text("No rule fires on")).to_be_visible()
        with page.expect_download() as download:
            button(page, "Save a copy").click()
        assert len(sfumato.FuzzySystem.load(download.value.path().read_text()).blocks[0].rules) == 3


def test_reshaping_a_system_of_blocks_and_typing_its_text(page, rules):
    head, _, sentences = TIPPER.partition("rules:\n")
    rules.write_text(f"{head}blocks:\n- name: main\n  rules:\n{sentences}- rules: []\n")
    with serving(rules) as server:
        visit(page, server)
        button(page, "Add input").click()
        enter(page, "Name of input1", "noise")
        button(page, "Add a term to noise").click()
        page.get_by_label("Shape").select_option("gaussian")
        enter(page, "sigma", "0.3")
        enter(page, "New rule in Block 2", "if noise is term1 then tip is small with 0.4")
        button(page, "Remove food").click()
        expect(page.locator(".notices")).to_contain_text("The 3 rules that used it are off")
        button(page, "Text").click()
        page.get_by_label("The rule file").press("Control+End")
        page.keyboard.type("# Typed.")
        page.get_by_role("slider", name="noise", exact=True).press("End")
        save(page)
        system = sfumato.FuzzySystem.load(rules)
        assert [list(map(str, block.rules)) for block in system.blocks] == [
            ["if service is good then tip is usual"],
            ["if noise is term1 then tip is small with 0.4"],
        ]
        assert re.search(r"term1: gaussian\([\d.]+, 0\.3\).*\n# Typed\.$", rules.read_text(), re.DOTALL)
        tip = system.evaluate(service=5, noise=1)["tip"]
        expect(page.locator("output[aria-label=tip]")).to_have_text(f"{tip:.4g}")
