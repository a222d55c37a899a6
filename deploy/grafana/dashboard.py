#!/usr/bin/env python3
"""Prints dashboard.json. It needs grafana-foundation-sdk."""

from grafana_foundation_sdk.builders import dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import (
    DataSourceRef,
    Threshold,
    ThresholdsMode,
    VariableRefresh,
)

SOURCE = DataSourceRef(type_val="prometheus", uid="${source}")
DEVICE = "{{instance}} {{device}}"


def series(name: str, *labels: str) -> str:
    matchers = ", ".join(['job="hone"', 'instance=~"$instance"', *labels])
    return f"{name}{{{matchers}}}"


def rate(name: str, *labels: str) -> str:
    return f"rate({series(name, *labels)}[$__rate_interval])"


def total(name: str, *labels: str) -> str:
    """Over the dashboard's whole range."""
    return f"sum(increase({series(name, *labels)}[$__range]))"


def graph(title: str, unit: str, queries: dict[str, str]) -> timeseries.Panel:
    """The queries are by their legends."""
    panel = timeseries.Panel().title(title).unit(unit).datasource(SOURCE).min(0).span(8).height(7)
    for index, (legend, query) in enumerate(queries.items()):
        panel.with_target(
            prometheus.Dataquery().expr(query).legend_format(legend).ref_id(f"q{index}")
        )
    return panel


def figure(title: str, unit: str, query: str, good_from: float | None = None) -> stat.Panel:
    steps = [Threshold(color="text")]
    if good_from is not None:
        steps = [Threshold(color="red"), Threshold(value=good_from, color="green")]
    return (
        stat.Panel()
        .title(title)
        .unit(unit)
        .datasource(SOURCE)
        .thresholds(dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps))
        .with_target(prometheus.Dataquery().expr(query).instant().ref_id("q0"))
        .span(4)
        .height(7)
    )


def rows() -> dict[str, list[stat.Panel | timeseries.Panel]]:
    lookups = "hone_lookups_total"
    speedups = "hone_choice_speedup_ratio"
    trials = rate("hone_trials_total")
    exact = total(lookups, 'match="exact"')
    lookup_times = rate("hone_rpc_duration_seconds_bucket", 'method="Lookup"')
    return {
        "Is it healthy?": [
            figure("Daemons up", "percentunit", f"avg({series('up')})", 1),
            figure("Devices working", "percentunit", f"avg({series('hone_device_up')})", 1),
            figure("Stores writable", "percentunit", f"avg({series('hone_store_writable')})", 1),
            figure(
                "Fullest store",
                "percentunit",
                f"max({series('hone_store_bytes')} / {series('hone_store_limit_bytes')})",
            ),
            graph(
                "RPCs and lost workers",
                "ops",
                {
                    "{{code}}": f"sum by (code) ({rate('hone_rpcs_total')})",
                    "{{role}} workers": f"sum by (role) ({rate('hone_worker_restarts_total')})",
                },
            ),
        ],
        "What is being tuned?": [
            graph(
                "Jobs",
                "short",
                {
                    f"running on {DEVICE}": series("hone_running_jobs"),
                    f"queued on {DEVICE}": series("hone_queued_jobs"),
                },
            ),
            graph(
                "Jobs ended, and waits for a device",
                "ops",
                {
                    "{{state}}": f"sum by (state) ({rate('hone_jobs_total')})",
                    "waits": f"sum({rate('hone_job_waits_total')})",
                },
            ),
            graph(
                "Trials",
                "ops",
                {"{{family}} {{outcome}}": f"sum by (family, outcome) ({trials})"},
            ),
        ],
        "How many look-ups hit?": [
            figure("Exact matches", "percentunit", f"{exact} / {total(lookups)}"),
            figure("Choices", "short", f"sum({series('hone_choices')})"),
            graph("Look-ups", "ops", {"{{match}}": f"sum by (match) ({rate(lookups)})"}),
            graph(
                "Time of a look-up",
                "s",
                {"99th percentile": f"histogram_quantile(0.99, sum by (le) ({lookup_times}))"},
            ),
        ],
        "How much faster are the choices?": [
            figure(
                "Mean speed-up over the baseline",
                "suffix:x",
                f"{total(speedups + '_sum')} / {total(speedups + '_count')}",
                1,
            ),
            figure("New choices", "short", total(speedups + "_count")),
            graph(
                "Speed-up of new choices",
                "suffix:x",
                {
                    name: f"histogram_quantile({share}, sum by (le) ({rate(speedups + '_bucket')}))"
                    for name, share in {
                        "worst tenth": 0.1,
                        "median": 0.5,
                        "best tenth": 0.9,
                    }.items()
                },
            ).span(16),
        ],
        "Are the GPUs throttling?": [
            graph(
                "Throttled in the latest race",
                "bool",
                {DEVICE + " {{reason}}": series("hone_gpu_throttled")},
            ),
            graph("Lowest clock in it", "hertz", {DEVICE: series("hone_gpu_clock_hertz")}),
            graph("Highest power in it", "watt", {DEVICE: series("hone_gpu_power_watts")}),
        ],
        "Is the fleet in step?": [
            figure("Nodes connected", "percentunit", f"avg({series('hone_fleet_connected')})", 1),
            figure("Messages", "ops", f"sum({rate('hone_fleet_messages_total')})"),
            graph(
                "Jobs and results",
                "ops",
                {
                    "jobs {{event}}": f"sum by (event) ({rate('hone_fleet_tickets_total')})",
                    "results {{event}}": f"sum by (event) ({rate('hone_fleet_records_total')})",
                },
            ),
            graph(
                "Results on the node that is furthest behind",
                "short",
                {
                    "to send": f"max({series('hone_fleet_unsent_records')})",
                    "to verify": f"max({series('hone_fleet_unsettled_records')})",
                },
            ),
        ],
    }


def main() -> None:
    board = (
        dashboard.Dashboard("hone")
        .uid("hone")
        .refresh("30s")
        .time("now-6h", "now")
        .with_variable(dashboard.DatasourceVariable("source").type("prometheus"))
        .with_variable(
            dashboard.QueryVariable("instance")
            .datasource(SOURCE)
            .query('label_values(up{job="hone"}, instance)')
            .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
            .multi(True)
            .include_all(True)
            .all_value(".*")
        )
    )
    for title, panels in rows().items():
        board.with_row(dashboard.Row(title))
        for panel in panels:
            board.with_panel(panel)
    print(JSONEncoder(sort_keys=True, indent=1).encode(board.build()))


if __name__ == "__main__":
    main()
