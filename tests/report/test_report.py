"""What Chromium shows of `hone report`."""

import csv
import itertools
import json
import re
from statistics import geometric_mean, median

import pytest
from browser import Browser
from store import Store, field

HOSTILE = '</b><img src=x.png onerror="document.title=1"><script>alert(1)</script>&amp; é'
EPILOGUE = "D = where(acc < bias[n], 0, acc)"
COLUMNS = ["name", "m", "n", "k", "dtype", "count", "epilogue"]
TUNED = [
    [HOSTILE, 8, 128, 64, "f32", 1000, ""],
    [HOSTILE, 64, 128, 64, "f32", 300, ""],
    ["clip", 32, 64, 96, "f32", 20, EPILOGUE],
]
UNTUNED = [["near", 60, 128, 64, "f32", 5, ""], ["absent", 8, 8, 8, "f64", 1, ""]]
PLANTED = ["48x64x64", "--dtype", "f32"]
PROVISIONAL = field(16, 1)
PINNED = field(25, 1)
ENERGY_FIELD = 28
LOW_EDGE_TWICE_AS_FAST = field(24, field(1, 1.0) + field(2, 2.0) + field(3, 2.0))


def write_workload(path, rows):
    with path.open("w", encoding="utf-8") as file:
        csv.writer(file).writerows([COLUMNS, *rows])


def number(text):
    return float(re.search(r"-?[\d.]+", text.replace(",", "").replace("\N{MINUS SIGN}", "-"))[0])


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("store"))
    write_workload(store.folder / "tuned.csv", TUNED)
    write_workload(store.folder / "a<i>.csv", TUNED + UNTUNED)
    store.ask("tune", "--workload", "tuned.csv", "--trials", "4")
    with store.planted():
        space = "planted:flaw=half/short_k/overrun/fault/none"
        store.ask("tune", *PLANTED, "--exhaustive", "--families", "planted", "--space", space)
    return store


@pytest.fixture(scope="module")
def choices(store):
    """In the order of TUNED."""
    return store.ask("lookup", "--workload", "tuned.csv")


def show(browser, store, *flags):
    store.ask("report", *flags, "-o", "report.html")
    browser.open(store.folder / "report.html")
    return browser


@pytest.fixture
def page(browser, store):
    return show(browser, store, "--workload", "a<i>.csv")


def row_of(page, text):
    [row] = [row for row in page.rows("#savings") if text in row[1].partition("kernel of")[0]]
    return row


def expect_tidy(page):
    """Nothing sticks out of the page or its chart, and no text of a chart covers another."""
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    box = "getBoundingClientRect().toJSON()"
    marks = f"[...e.querySelectorAll('text, circle, polyline')].map(mark => mark.{box})"
    for frame, inside in page.each(".plot", f"[e.{box}, {marks}]"):
        for mark in inside:
            assert frame["left"] - 1 <= mark["left"] <= mark["right"] <= frame["right"] + 1
            assert frame["top"] - 1 <= mark["top"] <= mark["bottom"] <= frame["bottom"] + 1
    for a, b in itertools.combinations(page.boxes(".plot text"), 2):
        across = min(a["right"], b["right"]) - max(a["left"], b["left"])
        down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
        assert min(across, down) < 3, (a, b)


def test_the_page_fetches_nothing_and_shows_markup_as_text(page, store):
    assert page.requests == [(store.folder / "report.html").as_uri()]
    assert page.each("script, img, link, i, [src], [href], [onerror]", "e.outerHTML") == []
    assert page.evaluate("document.title").startswith("hone: a<i>.csv on ")
    assert HOSTILE in row_of(page, "8x128x64")[1]
    assert "acc < bias[n]" in row_of(page, "clip")[1]


def test_the_headline_sums_the_tuned_problems(page, choices):
    speedup, _, winners = page.each(".cards b", "e.innerText")
    assert number(speedup) == pytest.approx(geometric_mean(c["speedup"] for c in choices), abs=1e-3)
    assert winners == "3 of 3"
    header = " ".join(page.text("header").split())
    total_us = sum(row[5] * choice["time_us"] for row, choice in zip(TUNED, choices, strict=True))
    assert number(re.search(r"\S+ us in place of", header)[0]) == pytest.approx(total_us, rel=1e-3)
    assert "the speed of OpenBLAS (in 2) or a stand-in (in 1)" in header
    assert choices[0]["environment"]["compiler"] in header
    assert "leave out 2 of 5 problems" in header


def test_a_saving_is_the_count_times_the_difference(page, choices):
    for (_, m, n, k, _, count, _), choice in zip(TUNED, choices, strict=True):
        saved_us = count * (choice["baseline"]["time_us"] - choice["time_us"])
        shown = number(row_of(page, f"{m}x{n}x{k} --dtype f32")[6])
        assert shown == pytest.approx(saved_us, rel=1e-3, abs=0.01)
    savings = [number(row[6]) for row in page.rows("#savings")[:3]]
    assert savings == sorted(savings, reverse=True)
    widths = [box["width"] for box in page.boxes("#savings rect")]
    scale = max(widths) / max(map(abs, savings))
    assert widths == pytest.approx([abs(saving) * scale for saving in savings], abs=0.5)


def test_untuned_problems_are_marked_and_have_no_figures(page):
    for name, badge in [("near", "borrowed"), ("absent", "no choice")]:
        row = row_of(page, name)
        assert badge in row[1]
        assert row[3:7] == ["\N{EN DASH}"] * 4


def test_the_roof_is_the_best_measured_rate(page, choices):
    rates = [
        2 * m * n * k / min(choice["time_us"], choice["baseline"]["time_us"]) / 1e6
        for (_, m, n, k, *_), choice in zip(TUNED, choices, strict=True)
    ]
    text = page.text("#roofline")
    assert "not the device's limits" in text
    assert number(text.partition("best f32:")[2]) == pytest.approx(max(rates), rel=0.01)
    heights = [box["top"] + box["height"] / 2 for box in page.boxes("#roofline circle")]
    [roof] = page.boxes("#roofline .c0.roof")
    assert len(heights) == 6
    assert min(heights) == pytest.approx(roof["top"], abs=1.5)


def test_problems_that_differ_in_m_make_a_curve(page, choices):
    assert page.text(".panels figcaption").endswith("NxK = 128x64 --dtype f32")
    small, large = page.boxes(".panels circle")
    assert small["left"] < large["left"]
    assert (small["top"] - large["top"]) * (choices[1]["speedup"] - choices[0]["speedup"]) >= 0


@pytest.mark.parametrize("width", [1100, 420])
def test_nothing_overlaps_or_sticks_out(page, store, width):
    page.open(store.folder / "report.html", width)
    expect_tidy(page)


def knobs_of(tried):
    settings = tried["config"]["text"].partition(":")[2]
    return dict(setting.split("=") for setting in settings.split(",") if setting)


def test_a_knob_is_worth_the_best_time_without_its_value_over_the_best_with_it(
    page, store, choices
):
    worths = {}
    for (_, m, n, k, dtype, _, epilogue), choice in zip(TUNED, choices, strict=True):
        flags = ["--dtype", dtype, *(["--epilogue", epilogue] if epilogue else [])]
        trials = [t for t in store.ask("trials", f"{m}x{n}x{k}", *flags) if t["time_us"] > 0]
        for knob, value in knobs_of(choice).items():
            times = {True: [], False: []}
            for trial in trials:
                if knob in knobs_of(trial):
                    times[knobs_of(trial)[knob] == value].append(trial["time_us"])
            if times[False]:
                worths.setdefault(knob, []).append(min(times[False]) / min(times[True]))
    assert worths
    shown = {row[0]: number(row[3]) for row in page.rows("#knobs")}
    assert shown == pytest.approx({k: median(w) for k, w in worths.items()}, abs=0.006)


def test_failures_are_listed_by_outcome_with_an_example(browser, store):
    page = show(browser, store)
    assert page.each("#failures h3", "e.innerText") == ["wrong: 3 trials", "crashed: 1 trial"]
    [overrun] = [row for row in page.rows("#failures") if "past" in row[2]]
    assert overrun[3] == "planted:flaw=overrun\non 48x64x64 --dtype f32"


def test_stale_provisional_and_pinned_choices_are_marked(browser, store, tmp_path):
    store = store.copy(tmp_path)
    store.amend("8x128x64 --dtype f32", PROVISIONAL + PINNED)
    with store.planted(PLANTED_REVISION="2"):
        page = show(browser, store)
    marks = sorted(page.each("table mark", "e.innerText"))
    assert marks == ["pinned", "provisional", "stale", "stand-in"]
    assert "1 marked stale, 1 marked provisional" in page.text("header")
    assert "stale" in row_of(page, "48x64x64")[1]
    assert "The environment has changed" in page.text(".badges")


def test_a_choice_for_energy_shows_its_joules(browser, store, tmp_path):
    def use(joules):
        return field(2, joules) + field(3, field(1, joules - 0.001) + field(2, joules + 0.001))

    store = store.copy(tmp_path)
    uses = field(1, use(0.012)) + field(2, use(0.015)) + field(3, use(0.018))
    store.amend("8x128x64 --dtype f32", field(ENERGY_FIELD, uses))
    page = show(browser, store)
    assert (
        "12.0 mJ [11.0, 13.0] a call; the fastest 15.0 mJ [14.0, 16.0]; the baseline 18.0 mJ"
        in row_of(page, "8x128x64")[1]
    )
    assert "1 marked energy" in page.text("header")
    expect_tidy(page)


def test_a_range_is_drawn_from_edge_to_edge(browser, store, tmp_path):
    store = store.copy(tmp_path)
    store.ask("tune", "9..16x128x64", "--dtype", "f32", "--trials", "2")
    store.amend("9..16x128x64 --dtype f32", LOW_EDGE_TWICE_AS_FAST)
    page = show(browser, store)
    assert "timed at M = 16, of 9..16" in row_of(page, "9..16x128x64")[1]
    assert page.each(".panels title", "e.textContent")[1].endswith(" 9x128x64: 2.00x")
    _, low, high, _ = [box["left"] + box["width"] / 2 for box in page.boxes(".panels circle")]
    [line] = page.boxes(".panels .thick")
    assert [line["left"], line["right"]] == pytest.approx([low, high], abs=4)


def test_a_large_store_is_cut_short_and_says_so(browser, store, tmp_path):
    store = store.copy(tmp_path)
    with store.sql() as sql:
        device_class, problem, choice = sql.execute(
            "SELECT device_class, p.message, c.message FROM choices c "
            "JOIN problems p ON p.id = problem_id WHERE text = '64x128x64 --dtype f32'"
        ).fetchone()
        for m in range(100, 3100):
            problem_id = sql.execute(
                "INSERT INTO problems (device_class, text, message) VALUES (?, ?, ?)",
                [device_class, f"{m}x128x64 --dtype f32", problem + field(1, m)],
            ).lastrowid
            sql.execute(
                "INSERT INTO choices (problem_id, message) VALUES (?, ?)",
                [problem_id, choice + field(1, field(1, m))],
            )
    page = show(browser, store)
    assert "Of 3,004 problems, this report covers only the 1,000" in page.text("header")
    assert (tmp_path / "report.html").stat().st_size < 2_000_000
    visible = page.each("#savings tbody tr", "e.checkVisibility()")
    assert (len(visible), sum(visible)) == (1000, 20)
    expect_tidy(page)


def test_with_nothing_to_show_it_says_so(browser, store, tmp_path):
    assert "no choices yet" in show(browser, Store(tmp_path)).text("body")
    page = show(browser, Store(tmp_path), "--workload", store.folder / "tuned.csv")
    assert "None of these problems has been tuned" in page.text("header")
    assert len(page.boxes("section .nothing")) == 4
    assert page.boxes("svg") == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--workload missing.csv -o new.html", "missing.csv"),
        ("--tokens 16 -o new.html", "need --workload"),
        ("--device 99 -o new.html", 'there is no "99"'),
        ("-o missing/new.html", "missing/new.html"),
        ("--workload tuned.csv -o ./tuned.csv", "would replace tuned.csv"),
        ("-o hone.db", "would replace"),
    ],
)
def test_bad_input_is_named(store, words, cause):
    done = store.run("report", *words.split())
    assert done.returncode == 2
    assert cause in done.stderr
    assert not (store.folder / "new.html").exists()


def test_a_models_saving_is_that_of_one_step(browser, tmp_path):
    store = Store(tmp_path)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    config = sizes | {"num_hidden_layers": 2, "vocab_size": 48, "model_type": "llama"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    model = ["--workload", "config.json", "--tokens", "1,4", "--dtype", "f32"]
    last_step = (
        store.run("tune", *model, "--trials=1", "--device=cpu").stdout.splitlines()[-1].split()
    )
    tokens, time, unit, baseline, baseline_unit = last_step[:5]
    expected = f"{time} {unit} in place of {baseline} {baseline_unit}, in a step of {tokens} tokens"
    assert expected in " ".join(show(browser, store, *model).text("header").split())
