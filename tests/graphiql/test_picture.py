import json
import re

import pytest
from playwright.sync_api import expect

from tests.graphiql.explorer import colour
from tests.support.events import DATABASE, DAY, columns, dataset, run, source, table, time

SNOWFLAKE = "snowflake://shop-analytics"
FACTS, REVENUE, REFUNDS = "DW.CORE.FCT_ORDERS", "DW.MARTS.DAILY_REVENUE", "DW.RAW.REFUNDS"
HOSTILE = "<img src=x onerror=alert(1)>"


def of(name, selection, namespace=SNOWFLAKE):
    return f"assetByName(namespace: {json.dumps(namespace)}, name: {json.dumps(name)}) {{ {selection} }}"


def walk(name, field, namespace=SNOWFLAKE):
    return f"{{ {of(name, f'{field} {{ truncated }}', namespace)} }}"


def walk_table(label, field):
    return walk(f"shop.public.{label}", field, DATABASE)


def test_links_without_ids_are_drawn_left_to_right_with_the_base_and_each_system(explorer):
    selection = "lineage { links { source { name } target { name } } }"
    explorer.draw(f"{{ {of(REVENUE, selection)} }}", "5 assets, 4 links")

    explorer.expect_boxes("FCT_ORDERS", "DAILY_REVENUE", "revenue.csv", "revenue_dashboard", "revenue_overview")
    left, middle, right = (explorer.box(each).bounding_box() for each in ("FCT_ORDERS", "DAILY_REVENUE", "revenue.csv"))
    assert left["x"] + left["width"] < middle["x"] < right["x"] - middle["width"]
    expect(explorer.box("Base")).to_contain_text("DAILY_REVENUE")
    expect(explorer.box("revenue.csv")).to_contain_text("s3://shop-lake")
    expect(explorer.notes).not_to_contain_text("Cut")


def test_each_graph_of_an_answer_can_be_chosen_whatever_leads_to_it(explorer):
    explorer.draw(
        f"""query($depth: Int! = 2) {{
          one: {of(REVENUE, "...Sources never: downstream @skip(if: true) { truncated }")}
          assets(filter: {{search: "DW.RAW.REFUNDS"}}, first: 1) {{ nodes {{ downstream {{ nodes {{ depth }} }} }} }}
          nothing: {of("nonesuch", "...Sources")}
        }}
        fragment Sources on Asset {{ id: name sources: upstream(depth: $depth) {{ ...Depths }} }}
        fragment Depths on LineageGraph {{ nodes {{ depth }} }}""",
        "4 assets",
    )
    graphs = explorer.picture.get_by_label("Graph", exact=True)
    expect(graphs.locator("option")).to_have_text([f"1 of 2: sources of {REVENUE}", f"2 of 2: downstream of {REFUNDS}"])

    graphs.select_option(index=1)
    explorer.expect_boxes("REFUNDS", "FCT_ORDERS")


def test_a_mutation_is_drawn_but_runs_once_and_answers_only_what_it_selects(explorer, api):
    api.send(run(0, "planned_from", "planned_to", job="planned"))
    link = f'{{assetId: "{api.id(table("planned_to"))}", direction: DOWNSTREAM}}'
    explorer.draw(
        f"""mutation {{ virtualAssetCreate(input: {{name: "forecast", linkTo: {link}}}) {{
          asset {{ upstream {{ truncated }} }} }} }}""",
        "2 assets",
    )

    explorer.expect_boxes("planned_to", "forecast")
    assert len(explorer.sent("mutation")) == 1
    expect(explorer.json).to_contain_text("truncated")
    expect(explorer.json).not_to_contain_text("forecast")
    expect(explorer.json).not_to_contain_text("_picture")


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_real_links_are_grey_virtual_ones_purple_and_archived_assets_faded(explorer, theme):
    explorer.page.emulate_media(color_scheme=theme)
    explorer.draw(walk(REFUNDS, 'lineage(view: {since: "2020-01-01T00:00:00Z"})'), "With links ended since 2020")

    real = colour(explorer.arrow(REFUNDS, FACTS).locator(".arrow-line"), "stroke")
    red, green, blue = colour(explorer.arrow("credit_notes", REFUNDS).locator(".arrow-line"), "stroke")
    assert max(real) - min(real) < 20
    assert blue > red > green + 40
    expect(explorer.box("Archived").locator(".box-text")).to_have_css("opacity", "0.5")
    expect(explorer.box("FCT_ORDERS").locator(".box-text")).to_have_css("opacity", "1")

    paper, ink = (sum(colour(explorer.box("FCT_ORDERS"), part)) / 3 for part in ("backgroundColor", "color"))
    assert (ink - paper if theme == "dark" else paper - ink) > 150


def test_an_arrow_lists_its_jobs_with_code_and_column_relations(explorer):
    explorer.draw(walk(FACTS, "upstream"), "3 assets")
    explorer.click_arrow("DW.STAGING.STG_ORDERS", FACTS)

    expect(explorer.details).to_contain_text("shop.fct_orders")
    expect(explorer.details.locator("pre")).to_contain_text("left join dw.raw.refunds")
    expect(explorer.details.get_by_role("row", name="TOTAL_EUR NET_EUR transformation")).to_be_visible()

    explorer.page.get_by_label("Close the details").click()
    expect(explorer.details).to_be_hidden()


def test_an_arrow_with_many_jobs_pages_through_them(explorer, api):
    api.send_batch([run(0, "busy_from", "busy_to", job=f"busy_{number}") for number in range(25)])
    explorer.draw(walk_table("busy_to", "upstream"), "2 assets")
    explorer.click_arrow("shop.public.busy_from", "shop.public.busy_to")

    explorer.details.get_by_role("button", name="Show more").click()
    expect(explorer.details.locator("summary")).to_have_count(25)


def test_a_box_with_more_behind_it_expands_with_every_link_between_the_boxes(explorer, api):
    api.send(run(0, "far", "near other", job="spread"), run(0, "near other", "end", job="gather"))
    explorer.draw(walk_table("end", "upstream"), "3 assets, 2 links")

    explorer.expand("near", "upstream")

    expect(explorer.notes).to_have_text("4 assets, 4 links")
    expect(explorer.picture.get_by_role("button", name="Expand")).to_have_count(0)
    expect(explorer.box("Base")).to_contain_text("end")


def test_a_cut_answer_says_so_and_still_expands(explorer):
    explorer.draw(walk(REVENUE, "upstream(depth: 5, maxNodes: 2)"), "Cut short by maxNodes")
    explorer.expand("FCT_ORDERS", "upstream")

    explorer.expect_boxes("DAILY_REVENUE", "FCT_ORDERS", "STG_ORDERS", "REFUNDS")


def test_a_column_graph_expands_and_lists_its_jobs(explorer):
    selection = 'column(name: "NET_REVENUE") { upstream(directOnly: true) { relations { sourceColumn } } }'
    explorer.draw(f"{{ {of(REVENUE, selection)} }}", "2 columns")
    expect(explorer.box("NET_EUR")).to_contain_text(f"FCT_ORDERS{SNOWFLAKE}")

    explorer.expand("NET_EUR", "upstream")
    explorer.expect_boxes("NET_REVENUE", "NET_EUR", "TOTAL_EUR", "AMOUNT")

    explorer.click_arrow(f"{FACTS}.NET_EUR", f"{REVENUE}.NET_REVENUE")
    expect(explorer.details.locator("pre")).to_contain_text("sum(")
    expect(explorer.details.get_by_role("row", name="NET_EUR NET_REVENUE aggregation")).to_be_visible()


def test_a_system_graph_expands_and_lists_its_jobs(explorer):
    selection = "system { upstream(depth: 0) { truncated } }"
    explorer.draw(f"{{ {of(REVENUE, selection)} }}", "1 system")
    explorer.expand("shop-analytics", "upstream")
    explorer.click_arrow("s3://shop-lake", SNOWFLAKE)

    expect(explorer.details.get_by_role("row", name=re.compile("rate.*RATE identity"))).to_be_visible()

    explorer.draw("{ systemMap { truncated } }", "systems")
    expect(explorer.box("New billing platform")).to_be_visible()
    expect(explorer.box("Base")).to_have_count(0)


def test_a_system_counts_and_lists_the_jobs_inside_it(explorer, api):
    first, second, third = (dataset("postgres://inner:5432", f"db.public.{name}") for name in "abc")
    api.send(run(0, [first], [second], job="in_one"), run(0, [second], [third], job="in_two"))
    api.send(run(0, [third], "outside", job="leaving"))
    explorer.draw(f"{{ {of(first['name'], 'system { downstream { truncated } }', first['namespace'])} }}", "2 systems")

    explorer.click_box("2 internal jobs")
    expect(explorer.details.locator("summary strong")).to_have_text(["in_one", "in_two"])


def test_a_failure_marks_its_asset_and_is_told_downstream_but_not_in_the_past(explorer, api):
    error = {"errorMessage": {"message": HOSTILE}}
    api.send(run(0, "sound", "broken", job="breaks"), run(0, "broken", "starved", job="starves"))
    api.send(run(10, "sound", "broken", "FAIL", job="breaks", run_facets=error))
    explorer.draw(walk_table("broken", "lineage"), "1 failed asset")

    expect(explorer.box("Failed").locator("strong")).to_have_text("broken")
    explorer.click_box("broken")
    expect(explorer.details.get_by_label("Failed jobs").locator("pre")).to_have_text(HOSTILE)
    explorer.click_box("starved")
    expect(explorer.details.get_by_label("Failures upstream")).to_contain_text("breaks")

    explorer.draw(walk_table("broken", f'lineage(view: {{asOf: "{time(5)}"}})'), "3 assets")
    expect(explorer.notes).not_to_contain_text("failed")


def test_a_failed_check_marks_its_asset_by_its_severity(explorer, api):
    def checked(label, severity):
        check = {"assertion": "not_null", "column": "id", "success": False, "severity": severity}
        return {**table(label), "inputFacets": {"dataQualityAssertions": {"assertions": [check]}}}

    api.send(run(0, [checked("doubtful", "warn"), checked("wrong", "error")], "checked", job="checks"))
    explorer.draw(walk_table("checked", "upstream"), "3 assets")

    expect(explorer.box("Failed").locator("strong")).to_have_text("wrong")
    expect(explorer.box("Warning").locator("strong")).to_have_text("doubtful")
    explorer.click_box("doubtful")
    expect(explorer.details.get_by_label("Warnings")).to_contain_text("not_null")
    expect(explorer.details.get_by_label("Failed checks")).to_be_hidden()
    explorer.click_box("wrong")
    expect(explorer.details.get_by_label("Failed checks")).to_contain_text("not_null")


def test_the_link_of_an_overdue_job_is_stale(explorer, api):
    api.send(*(run(day * DAY, "silent", "dusty", job="daily") for day in range(3)), run(0, "dusty", "once", job="once"))
    explorer.draw(walk_table("dusty", "lineage"), "1 stale link")

    expect(explorer.box("Overdue").locator("strong")).to_have_text("dusty")
    stale, fresh = ("shop.public.silent", "shop.public.dusty"), ("shop.public.dusty", "shop.public.once")
    expect(explorer.arrow(*stale).locator(".arrow-line")).not_to_have_css("stroke-dasharray", "none")
    expect(explorer.arrow(*fresh).locator(".arrow-line")).to_have_css("stroke-dasharray", "none")
    explorer.click_arrow(*stale)
    expect(explorer.details).to_contain_text("Stale: its jobs are overdue. Last seen")


def test_the_minimap_leaves_the_base_free_in_a_small_window(explorer, api):
    api.send(*(run(0, f"step{number}", f"step{number + 1}", job=f"step{number}") for number in range(12)))
    explorer.page.set_viewport_size({"width": 1280, "height": 720})
    explorer.draw(walk_table("step12", "upstream(depth: 12)"), "13 assets")

    for width in (1280, 1000):
        explorer.page.set_viewport_size({"width": width, "height": 720})
        expect(explorer.box("Base")).to_be_in_viewport(ratio=0.99)
        base, minimap = explorer.box("Base").bounding_box(), explorer.picture.locator(".react-flow__minimap")
        assert base["x"] + base["width"] < minimap.bounding_box()["x"]


def test_several_bases_are_in_sight_and_nothing_lies_over_the_drawing(explorer, api):
    api.send(run(0, "in1 in2 in3", "out0", job="wide"))
    api.send(*(run(0, f"out{number}", f"out{number + 1}", job=f"out{number}") for number in range(8)))
    explorer.page.set_viewport_size({"width": 1280, "height": 720})
    job = 'jobByName(namespace: "jobs", name: "wide")'
    explorer.draw(f"{{ {job} {{ lineage(downstreamDepth: 8) {{ truncated }} }} }}", "12 assets")

    for title in ("in1", "in2", "in3", "out0"):
        expect(explorer.box(title)).to_be_in_viewport(ratio=0.99)
    drawing = explorer.picture.locator(".react-flow").bounding_box()
    for part in (".react-flow__minimap", ".react-flow__controls", ".picture-legend"):
        place = explorer.picture.locator(part).bounding_box()
        assert place["x"] >= drawing["x"] + drawing["width"] or place["y"] >= drawing["y"] + drawing["height"]


def test_paths_are_drawn_as_one_graph(explorer, api):
    api.send(run(0, "start", "high low", job="fork"), run(0, "high low", "finish", job="join"))
    ends = f'sourceId: "{api.id(table("start"))}", targetId: "{api.id(table("finish"))}"'
    explorer.draw(f"{{ paths({ends}) {{ links {{ jobCount }} }} }}", "4 assets, 4 links")

    explorer.expect_boxes("start", "high", "low", "finish")


def test_a_past_view_holds_for_expanding_for_jobs_and_for_a_new_start(explorer, api):
    api.send(run(0, "old", "middle", job="load"), run(10, "new", "middle", job="load"), run(0, "middle", "last"))
    explorer.draw(walk_table("last", f'upstream(view: {{asOf: "{time(5)}", origin: REAL}})'), f"As of {time(5)}")

    explorer.expand("middle", "upstream")
    explorer.expect_boxes("old", "middle", "last")
    explorer.click_arrow("shop.public.old", "shop.public.middle")
    expect(explorer.details.locator("summary")).to_contain_text("load")

    explorer.click_box("middle")
    explorer.details.get_by_role("button", name="Start from here").click()
    expect(explorer.box("Base")).to_contain_text("middle")
    expect(explorer.notes).to_contain_text(f"As of {time(5)}Only real links")
    explorer.expect_boxes("old", "middle", "last")
    explorer.page.locator("#graphiql-session-tab-0").click()


def test_each_arrow_of_a_cycle_and_a_self_link_can_be_clicked(explorer, api):
    ways = {"there": ("ping", "pong"), "back": ("pong", "ping"), "again": ("ping", "ping")}
    api.send(*(run(0, *ends, job=job) for job, ends in ways.items()))
    explorer.draw(walk_table("ping", "lineage"), "2 assets, 3 links")

    for job, ends in ways.items():
        explorer.click_arrow(*(f"shop.public.{each}" for each in ends))
        expect(explorer.details.locator("summary")).to_contain_text(job)


def test_names_are_text_however_hostile_or_long(explorer, api):
    hostile, long = dataset(f"custom://{HOSTILE}", HOSTILE), "long" * 500
    target = table(long, **columns(**{HOSTILE: source(hostile, HOSTILE)}))
    api.send(run(0, [hostile], [target], job=HOSTILE, sql={"query": HOSTILE}, documentation={"description": HOSTILE}))
    explorer.draw(walk(HOSTILE, "downstream", hostile["namespace"]), "2 assets")

    explorer.expect_boxes(HOSTILE, long)
    explorer.click_arrow(HOSTILE, target["name"])
    expect(explorer.details.locator("pre")).to_have_text(HOSTILE)
    expect(explorer.details.get_by_role("cell", name=HOSTILE)).to_have_count(2)
    expect(explorer.picture.locator("img")).to_have_count(0)
    expect(explorer.box(long)).to_be_in_viewport(ratio=0.99)
    assert explorer.details.evaluate("details => details.scrollWidth <= details.clientWidth")


def test_an_empty_graph_says_so(explorer, api):
    api.send(run(0, job="idle"))
    explorer.draw('{ jobByName(namespace: "jobs", name: "idle") { lineage { truncated } } }', "0 assets")

    expect(explorer.picture).to_contain_text("This job has no datasets of its own.It is not part of another job.")

    ends = f'sourceId: "{api.id(dataset(SNOWFLAKE, REVENUE))}", targetId: "{api.id(dataset(SNOWFLAKE, REFUNDS))}"'
    explorer.draw(f"{{ paths({ends}) {{ links {{ jobCount }} }} }}", "0 assets")
    expect(explorer.picture).to_contain_text("This graph is empty")


def test_an_error_takes_the_picture_away_and_leaves_the_room_to_the_json(explorer):
    explorer.draw(walk(FACTS, "upstream"), "3 assets")
    explorer.run(walk(FACTS, "upstream(depth: 999)"))

    expect(explorer.json).to_contain_text("LIMIT_EXCEEDED")
    expect(explorer.picture).to_be_hidden()


def test_a_failed_expansion_says_why_and_keeps_the_picture(explorer):
    explorer.draw(walk(REVENUE, "upstream"), "2 assets")
    with explorer.page.route("**/graphql", lambda route: route.fulfill(status=503, body="Down for repairs")):
        explorer.expand("FCT_ORDERS", "upstream")
        expect(explorer.picture.get_by_role("alert")).to_contain_text("with the status 503")
    # Chromium logs the status.
    explorer.complaints[:] = [each for each in explorer.complaints if "status of 503" not in each]

    explorer.expand("FCT_ORDERS", "upstream")
    expect(explorer.notes).to_contain_text("4 assets")
    expect(explorer.picture.get_by_role("alert")).to_be_hidden()


def test_each_tab_keeps_its_picture_and_the_editor_its_keys(explorer):
    explorer.draw(walk(FACTS, "upstream"), "3 assets")
    explorer.tab("Systems").click()
    expect(explorer.picture).to_be_hidden()
    explorer.page.locator("#graphiql-session-tab-0").click()
    explorer.expect_boxes("FCT_ORDERS", "STG_ORDERS", "REFUNDS")

    explorer.write("#")
    for key in ("a", "Space", "b", "c", "Backspace", "Shift+D"):
        explorer.page.keyboard.press(key)
    expect(explorer.editor).to_contain_text("#a bD")


def test_the_picture_has_room_and_can_take_it_all_or_give_it_back(explorer):
    explorer.draw(walk(FACTS, "upstream"), "3 assets")
    explorer.page.get_by_label("Hide Search").click()
    split = explorer.picture.bounding_box()
    explorer.page.get_by_label("Show Search").click()
    assert split["width"] > 1300
    assert split["height"] > 500

    explorer.picture.get_by_text("Full", exact=True).click()
    assert explorer.picture.bounding_box()["height"] > 850
    explorer.picture.get_by_text("Hide", exact=True).click()
    assert explorer.picture.bounding_box()["height"] < 60
    explorer.picture.get_by_text("Split", exact=True).click()
    expect(explorer.box("FCT_ORDERS")).to_be_in_viewport(ratio=0.99)


def test_500_boxes_open_readably_at_the_base_and_one_can_be_found_and_isolated(explorer, api):
    fed = {parent: [f"n{child}" for child in range(4 * parent + 1, min(4 * parent + 5, 500))] for parent in range(125)}
    api.send_batch([run(0, f"n{parent}", " ".join(children), job=f"tree{parent}") for parent, children in fed.items()])
    explorer.draw(walk_table("n0", "downstream(depth: 9)"), "500 assets, 499 links")

    expect(explorer.box("Base")).to_be_in_viewport(ratio=0.99)
    assert explorer.box("Base").bounding_box()["width"] > 150

    explorer.picture.get_by_label("Find in the picture").fill("n499")
    expect(explorer.box("n499")).to_be_in_viewport(ratio=0.99)
    explorer.details.get_by_role("button", name="Show only its lineage").click()
    explorer.expect_boxes("n0", "n1", "n7", "n30", "n124", "n499")

    explorer.notes.get_by_role("button", name="Show all").click()
    expect(explorer.notes).to_contain_text("500 assets")
    explorer.details.get_by_role("button", name="1 job").click()
    expect(explorer.details.locator("summary")).to_contain_text("tree124")
