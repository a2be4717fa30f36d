"""The recipes of docs/clusters.md, with gpuwhy installed from its wheel."""

import json
import re
import sys
import tempfile
from pathlib import Path

import pytest
from conftest import ROOT, alarms_of, marked_lines, needed_python
from newcomer import newcomer, wheel
from nodes import IS_ROOT, boot_two_nodes, need, wait_for

HERE = Path(__file__).parent
TRAIN = HERE / "train.py"


@pytest.fixture(scope="session")
def prefix():
    with newcomer() as user:
        yield user.pip_install(user.take(wheel())).parent.parent


@pytest.fixture
def nodes(prefix):
    # Not pytest's folder, whose name is too long for the sockets that Slurm puts in it.
    with tempfile.TemporaryDirectory(prefix="gpuwhy-") as name:
        folder = Path(name)
        environment = {"PATH": f"{prefix}/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": name, "LANG": "C.UTF-8"}
        booted = boot_two_nodes(folder, environment | {"SLURM_CONF": f"{folder}/slurm.conf", "OMP_NUM_THREADS": "1"})
        yield booted
        for node in booted:
            node.shut_down()
        for log in sorted(folder.glob("*.log")):
            print(f"--- {log.name}\n{log.read_text()[-3000:]}")  # pytest shows this when a test fails


def only_leak(node, source):
    [alarm] = alarms_of(json.loads(node.run("gpuwhy", "report", "--format", "json", ".")))
    assert alarm["id"] == "host-leak"
    assert (Path(alarm["where"]["file"]).name, [alarm["where"]["line"]]) == (source.name, marked_lines(source))
    return alarm


def assert_rank_1_is_blamed(node, host, recordings):
    assert len(list(node.folder.glob("*.gpuwhy"))) == recordings
    alarm = only_leak(node, TRAIN)
    text = node.run("gpuwhy", "report", ".")
    finding = text[text.index("warning[host-leak]") :].split("\n\n")[0]
    assert re.search(r"\brank 1\b", finding), text
    assert host in finding, text
    assert f"train.py:{alarm['where']['line']}" in finding, text


@pytest.fixture
def slurm(nodes):
    need("munged", "slurmctld", "slurmd", "srun")
    if not IS_ROOT:
        pytest.skip("Slurm's daemons need root")
    login, folder = nodes[0], nodes[0].folder
    (folder / "slurm.conf").write_text((HERE / "slurm.conf").read_text().format(folder=folder))
    login.run("mungekey", "--keyfile=munge.key")
    files = {"socket": "munge.socket", "key-file": "munge.key", "pid-file": "munge.pid", "seed-file": "munge.seed"}
    login.start("munged", "--foreground", "--force", *(f"--{option}={folder / name}" for option, name in files.items()))
    wait_for("munge", (folder / "munge.socket").exists)
    login.start("slurmctld", "-D")
    for node in nodes:
        node.start("slurmd", "-D")
    wait_for("two idle nodes", lambda: login.answers("sinfo", "--noheader", "--format=%D %t") == "2 idle\n")
    return login


def test_slurm(slurm):
    slurm.run("srun", "--nodes=2", "gpuwhy", "run", "-o", "job%q{SLURM_JOB_ID}-%r.gpuwhy", "--", "python", TRAIN)
    assert sorted(path.name for path in slurm.folder.glob("*.gpuwhy")) == ["job1-0.gpuwhy", "job1-1.gpuwhy"]
    assert_rank_1_is_blamed(slurm, "node2", recordings=2)


@pytest.mark.slow
def test_slurm_job_that_is_cancelled_still_gets_its_verdict(slurm):
    output = slurm.folder / "job.log"
    slurm.run("sbatch", "--nodes=2", "--output", output, "--wrap", f"srun gpuwhy run -- python {TRAIN} 20000 200000")
    wait_for("the leak", lambda: "host-leak" in slurm.answers("gpuwhy", "report", "."))
    slurm.run("scancel", "1")
    wait_for("the job's end", lambda: slurm.answers("squeue", "--format=%i") == "JOBID\n")
    assert "warning[host-leak]" in output.read_text()
    assert_rank_1_is_blamed(slurm, "node2", recordings=2)


@pytest.mark.parametrize("recording_per", ["node", pytest.param("rank", marks=pytest.mark.slow)])
def test_torchrun(nodes, recording_per):
    python = needed_python("full")
    started = []
    for number, node in enumerate(nodes):
        torchrun = [Path(python).with_name("torchrun"), "--nnodes=2", f"--node-rank={number}", "--master-addr=node1"]
        if recording_per == "node":
            started.append(node.start("gpuwhy", "run", "--", *torchrun, TRAIN))
        else:
            started.append(node.start(*torchrun, "--no-python", "gpuwhy", "run", "--", python, TRAIN))
    for command in started:
        command.finish()
    assert_rank_1_is_blamed(nodes[0], "node2", recordings=2)


def test_mpirun(nodes):
    need("mpirun")
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "plm_rsh_agent", "false", "-n", "3"]
    nodes[0].run(*mpirun, "gpuwhy", "run", "-o", "rank%r.gpuwhy", "--", "python", TRAIN)
    assert_rank_1_is_blamed(nodes[0], "node1", recordings=3)


@pytest.mark.slow
def test_ray(nodes):
    node = nodes[0]
    path = f"{Path(needed_python('full')).parent}:{node.environment['PATH']}"
    node.run("env", f"PATH={path}", ROOT / "tests" / "offline", HERE / "ray_cluster.sh")
    only_leak(node, HERE / "ray_job.py")
    assert "Learner" in (node.folder / "head.log").read_text()


def test_jupyter(nodes, prefix):
    node = nodes[0]
    node.run(sys.executable, prefix / "share" / "gpuwhy" / "gpuwhy_kernel.py")
    node.run(sys.executable, HERE / "notebook_client.py")
    shown = json.loads((node.folder / "outputs.json").read_text())
    assert "note[host-leak]" in shown["verdict"] and "too early for an alarm" in shown["verdict"]
    assert "<cell 1>:4" in shown["verdict"]
    assert (shown["interrupted"], shown["afterwards"]) == ("asleep\nKeyboardInterrupt", "900\n")


@pytest.mark.slow
def test_prometheus(nodes, prefix):
    need("prometheus", "promtool", "curl")
    monitor, worker = nodes
    rules = prefix / "share" / "gpuwhy" / "alerts.yml"
    (monitor.folder / "prometheus.yml").write_text((HERE / "prometheus.yml").read_text().format(rules=rules))
    monitor.run("promtool", "check", "config", "prometheus.yml")
    worker.start("env", "RANK=1", "gpuwhy", "run", "--metrics", "node2:9464", "--", "python", TRAIN, "20000", "50000")
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:9090"]
    monitor.start("prometheus", *options)

    def query(expression):
        answer = monitor.answers(
            "curl", "-sf", "127.0.0.1:9090/api/v1/query", "--data-urlencode", f"query={expression}"
        )
        return json.loads(answer)["data"]["result"] if answer else []

    [alert] = wait_for("an alert", lambda: query('ALERTS{id="host-leak"}'), seconds=150)[:1]
    assert (alert["metric"]["file"], [int(alert["metric"]["line"])]) == (TRAIN.name, marked_lines(TRAIN))
    assert query("gpuwhy_process_host_memory_bytes > 1e8")
    monitor.run("sh", "-c", "curl -sf node2:9464/metrics >page && promtool check metrics <page")
