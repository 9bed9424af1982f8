"""The viewer, the list and the detail panel, on a page of their own."""

import pytest

from lssdet_edge.outputs.page import assemble


@pytest.fixture
def parts(new_page):
    page = new_page(has_touch=True)
    page.set_content(assemble(__package__, "parts.html"))
    yield page
    assert not page.problems


def first_column(page):
    return [int(text) for text in page.locator("[data-key=id]").all_text_contents()]


def test_the_viewer_zooms_pans_and_picks_by_mouse_touch_and_keys(parts):
    home = parts.evaluate("viewer.scale")
    spot = parts.evaluate("viewer.toScreen(305, 255)")
    parts.mouse.move(*spot)
    parts.mouse.wheel(0, -600)
    parts.wait_for_function(f"viewer.scale > {5 * home}")
    assert parts.evaluate("viewer.toScreen(305, 255)") == pytest.approx(spot, abs=8)
    parts.mouse.click(*parts.evaluate("viewer.toScreen(306, 255)"))
    assert parts.inner_text("h2") == "No. 1530"

    parts.evaluate("viewer.drawNow()")
    bar = parts.locator(".scale-bar")
    assert bar.inner_text() == "100 m"
    assert bar.bounding_box()["width"] == pytest.approx(10 * parts.evaluate("viewer.scale"), abs=1)
    assert parts.inner_text(".legend") == "Ship"

    parts.keyboard.press("0")
    assert parts.evaluate("viewer.scale") == home
    touch = parts.context.new_cdp_session(parts)
    for kind, spread in [("touchStart", 40), ("touchMove", 80), ("touchMove", 120)]:
        fingers = [{"x": 300 - spread, "y": 300}, {"x": 300 + spread, "y": 300}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert parts.evaluate("viewer.scale") == pytest.approx(3 * home)
    assert parts.inner_text("h2") == "No. 1530"

    parts.evaluate("viewer.reveal(0, 8)")
    picked = []
    for _ in range(4):
        parts.keyboard.press("Enter")
        picked.append(parts.inner_text("h2"))
    assert picked == ["No. 0", "No. 1", "No. 2", "No. 0"]


def test_a_growing_view_follows_its_edge_until_the_reader_moves_it(parts):
    parts.evaluate("viewer.follow = 'top'; viewer.update({bounds: [0, -1000, 600, 500]})")
    assert parts.evaluate("viewer.toScreen(0, -1000)") == pytest.approx([0, 0], abs=1e-6)
    parts.mouse.move(300, 400)
    parts.mouse.down()
    parts.mouse.move(300, 300)
    parts.mouse.up()
    parts.evaluate("viewer.update({bounds: [0, -2000, 600, 500]})")
    assert parts.evaluate("viewer.toScreen(0, -1000)") == pytest.approx([0, -100], abs=1e-6)


def test_the_list_sorts_filters_and_reaches_every_row_while_drawing_few(parts):
    parts.get_by_role("grid").press("End")
    assert parts.inner_text("h2") == "No. 2999"
    assert parts.locator("dt").all_text_contents() == ["x"]
    assert first_column(parts)[-1] == 2999 and len(first_column(parts)) < 50

    parts.evaluate("list.grid.scrollTop = 3200; list.setItems([{id: -1}, ...items])")
    assert parts.evaluate("list.grid.scrollTop") == 3232

    parts.get_by_role("combobox").select_option("First")
    parts.get_by_role("button", name="Across").click()
    assert first_column(parts)[:3] == [58, 56, 54]
    parts.get_by_role("button", name="Across").click()
    assert first_column(parts)[:3] == [0, 2, 4]  # those with no value come last in both orders
    parts.get_by_label("Search").fill("585")
    assert first_column(parts) == [58]
    assert parts.inner_text(".count") == "1 of 3001"
