import json
import math
import re
import sys
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import yaml
from conftest import BUILD, DEPLOY, NATS_SERVER, ROOT, eventually, run

DASHBOARD = DEPLOY / "grafana/dashboard.json"
RULES = DEPLOY / "prometheus/rules.yml"


def get(url):
    with build_opener(ProxyHandler({})).open(url, timeout=30) as reply:
        return reply.read().decode()


def dashboard_queries():
    panels = json.loads(DASHBOARD.read_text())["panels"]
    return [target["expr"] for panel in panels for target in panel.get("targets", [])]


def alerts():
    return yaml.safe_load(RULES.read_text())["groups"][0]["rules"]


def test_the_dashboard_is_what_its_script_prints():
    assert run(sys.executable, DEPLOY / "grafana/dashboard.py").stdout == DASHBOARD.read_text()


def test_every_alert_passes_a_unit_test():
    tests = ROOT / "tests/deploy/rules_test.yml"
    run("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml")
    run("promtool", "test", "rules", tests)
    assert {alert["alert"] for alert in alerts()} == set(re.findall(r"Hone\w+", tests.read_text()))


def test_prometheus_scrapes_a_daemon_and_every_query_has_data(start, tmp_path):
    certificate = "-x509 -newkey ed25519 -noenc -subj /CN=test -keyout key -out certificate"
    run("openssl", "req", *certificate.split(), cwd=tmp_path)
    flags = (
        "--db=hone.db --listen=unix:s --metrics=127.0.0.1:0 --tls-cert=certificate --tls-key=key"
    )
    broker = start(
        "client connections on ", NATS_SERVER, "-js", "-a=127.0.0.1", "-p=-1", "-sd=nats"
    )
    flags += f" --fleet=nats://{broker}"
    metrics = start("metrics on ", BUILD / "bin/fake_gpu/honed", *flags.split())

    settings = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    settings["global"]["scrape_interval"] = "200ms"
    settings["rule_files"] = [str(RULES)]
    settings["scrape_configs"][0]["static_configs"][0]["targets"] = [metrics]
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(settings))
    flags = "--config.file=prometheus.yml --storage.tsdb.path=data --web.listen-address=127.0.0.1:0"
    prometheus = start('msg="Listening on" address=', "prometheus", *flags.split())

    def has_data(query):
        for name, value in {"instance": ".*", "__rate_interval": "1m", "__range": "1m"}.items():
            query = query.replace(f"${name}", value)
        try:
            reply = get(f"http://{prometheus}/api/v1/query?{urlencode({'query': query})}")
        except OSError as error:
            assert getattr(error, "code", None) == 503, f"{query}: {error}"  # Still starting.
            return False
        results = json.loads(reply)["data"]["result"]
        return any(math.isfinite(float(result["value"][1])) for result in results)

    waiting = set(dashboard_queries())
    assert len(waiting) > 20

    def work_and_ask():
        for verb in ("tune --force --trials=3", "lookup"):
            run(BUILD / "bin/hone", "--server=unix:s", *verb.split(), "64x64x64", cwd=tmp_path)
        waiting.difference_update([query for query in waiting if has_data(query)])
        return not waiting

    eventually(work_and_ask)
    page = get(f"http://{metrics}/metrics")
    for alert in alerts():
        for name in re.findall(r"hone_\w+", alert["expr"]):
            assert f"# TYPE {name} " in page
    # The other lines are prometheus-cpp's, about itself.
    run("promtool", "check", "metrics", input="".join(re.findall(r".*\bhone_.*\n", page)))
