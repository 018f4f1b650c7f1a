"""Rackwright beside simulated servers. See docs/development.md.

tilt up              builds the image, and deploys it to the current cluster
tilt up -- --local   runs each part as a process, with an API server of its own
"""

# Each part has a folder of its name in deploy/.
#   listeners: its options that take an address to listen on, besides --metrics-listen
#   calls: the services that it dials, each through the option --NAME-server
PARTS = {
    "inventory": {"command": "serve inventory", "listeners": ["listen", "agent-listen"], "calls": ["image", "maintenance"]},
    "image": {"command": "serve image", "listeners": ["listen", "image-listen"], "calls": []},
    "maintenance": {"command": "serve maintenance", "listeners": ["listen"], "calls": []},
    "firmware": {"command": "serve firmware", "listeners": ["listen"], "calls": ["inventory", "image", "maintenance"]},
    "network": {"command": "serve network", "listeners": ["listen", "node-agent-listen"], "calls": ["maintenance"]},
    "chart": {"command": "serve chart", "listeners": ["listen"], "calls": ["maintenance"]},
    "machine": {"command": "serve machine", "listeners": ["listen"], "calls": ["maintenance"]},
    "rollout": {"command": "serve rollout", "listeners": ["listen"], "calls": ["inventory", "firmware", "network", "chart", "maintenance"]},
    "gateway": {"command": "gateway", "listeners": ["webhook-listen"], "calls": ["inventory", "maintenance", "firmware", "network", "chart", "machine", "rollout"]},
    "dashboard": {"command": "dashboard", "listeners": ["dashboard-listen"], "calls": ["inventory", "maintenance", "firmware", "network", "rollout"]},
}
SOURCES = ["Cargo.lock", "Cargo.toml", "agent", "cli", "dashboard", "gateway", "libs", "proto", "services"]

def read_settings():
    """Reads the arguments that follow `--`.

    Returns:
      Each setting by name, with its default if it was not given.
    """
    config.define_bool("local", usage = "Run processes on loopback, and need no cluster")
    config.define_string("binary", usage = "With --local: run this rackwright, and build none")
    config.define_string("first-port", usage = "With --local: where the ports start (7700)")
    config.define_string("hosts", usage = "With --local: how many servers to simulate (3)")
    config.define_string("state-dir", usage = "With --local: where everything is kept (target/tilt)")
    defaults = {"local": False, "binary": "", "first-port": "7700", "hosts": "3", "state-dir": "target/tilt"}
    return dict(defaults, **config.parse())

def deploy_to_cluster():
    """Applies deploy/ and the simulator, with an image built from the sources."""

    # A variable tells the gateway the image of the node agents.
    docker_build("rackwright", ".", dockerfile = "deploy/Dockerfile", build_args = {"PROFILE": "dev"}, match_in_env_vars = True)
    k8s_yaml([kustomize("deploy"), kustomize("deploy/simulator")])
    k8s_resource("bootstrap", labels = "setup")

    # Tilt would wait for its first pod, which comes at night.
    k8s_resource("renew-certificates", pod_readiness = "ignore", labels = "setup")
    for name in PARTS:
        k8s_resource(name, resource_deps = ["bootstrap"], labels = "mesh")
    k8s_resource("dashboard", port_forwards = "7709:7709")
    k8s_resource("inventory", port_forwards = "7700:7700")
    k8s_resource("maintenance", port_forwards = "7702:7700")
    k8s_resource("firmware", port_forwards = "7703:7700")
    k8s_resource("network", port_forwards = "7704:7700")
    k8s_resource("chart", port_forwards = "7706:7700")
    k8s_resource("machine", port_forwards = "7707:7700")
    k8s_resource("rollout", port_forwards = "7708:7700")

    # A new simulator is a new rack, with blank disks, so it is replaced only on request.
    k8s_resource("simulator", trigger_mode = TRIGGER_MODE_MANUAL, labels = "setup")

    # The simulator knows itself as loopback, and inventory reaches it through its Service.
    kubectl = "kubectl --context " + shlex.quote(k8s_context())
    enrol = [
        kubectl + " -n rackwright exec deployment/simulator -- cat /tmp/hosts.yaml",
        "sed s,//127.0.0.1:,//simulator.rackwright.svc:,",
        kubectl + " apply -f -",
    ]
    local_resource("hosts", " | ".join(enrol), resource_deps = ["simulator", "gateway"], labels = "setup")

def assign_ports(first):
    """Numbers every listener.

    Args:
      first: the port of inventory's API, which is where the CLI looks by default.

    Returns:
      A port for each pair of a resource and its listener.
    """
    listeners = [(name, option) for name in PARTS for option in PARTS[name]["listeners"] + ["metrics-listen"]]
    listeners += [("simulator", "redfish"), ("apiserver", "api"), ("apiserver", "etcd"), ("apiserver", "peers")]
    return {listener: first + index for index, listener in enumerate(listeners)}

def loopback(port):
    return "127.0.0.1:%d" % port

def ready_when(**check):
    return probe(period_secs = 1, timeout_secs = 10, **check)

def run_apiserver(state, ports, kubeconfig):
    """Runs an API server, and the controllers that finish deletions."""
    own_ports = [str(ports["apiserver", listener]) for listener in ["api", "etcd", "peers"]]
    local_resource(
        "apiserver",
        serve_cmd = ["scripts/local-apiserver", state + "/apiserver"] + own_ports,
        readiness_probe = ready_when(exec = exec_action(["kubectl", kubeconfig, "get", "--raw=/readyz"])),
        allow_parallel = True,
        labels = "setup",
    )
    local_resource(
        "controllers",
        serve_cmd = [
            "kube-controller-manager",
            kubeconfig,
            "--controllers=garbagecollector,namespace",
            "--feature-gates=WatchListClient=false",  # etcd 3.4 streams no lists.
            "--leader-elect=false",
            "--secure-port=0",
        ],
        resource_deps = ["crds"],
        labels = "setup",
    )

def run_part(name, binary, state, ports):
    """Runs one part over mutual TLS, and restarts it when the binary changes.

    Args:
      name: its key in PARTS.
      binary: the path of rackwright.
      state: the directory that holds everything.
      ports: what assign_ports returned.
    """
    part = PARTS[name]
    command = [binary] + part["command"].split(" ")
    command += ["--%s=%s" % (option, loopback(port)) for (owner, option), port in ports.items() if owner == name]
    command += ["--%s-server=%s" % (callee, loopback(ports[callee, "listen"])) for callee in part["calls"]]
    health = http_get_action(host = "127.0.0.1", port = ports[name, "metrics-listen"], path = "/healthz")
    local_resource(
        name,
        serve_cmd = command,
        serve_env = {
            "RACKWRIGHT_BOOT_IMAGE": state + "/boot-image",
            "RACKWRIGHT_DATA_DIR": state,
            "RACKWRIGHT_KUBECONFIG": state + "/apiserver/kubeconfig",
        },
        deps = [binary],
        resource_deps = ["certificates", "crds", "simulator"] + part["calls"],
        readiness_probe = ready_when(http_get = health),
        links = link("http://%s/metrics" % loopback(ports[name, "metrics-listen"]), "metrics"),
        labels = "mesh",
    )

def run_locally(settings):
    """Runs every part, the simulator and an API server, and enrols the simulated hosts.

    Args:
      settings: what read_settings returned.
    """
    state = os.path.abspath(settings["state-dir"])
    ports = assign_ports(int(settings["first-port"]))
    binary = os.path.abspath(settings["binary"] or os.getenv("CARGO_TARGET_DIR", "target") + "/debug/rackwright")
    built = []
    if not settings["binary"]:
        build = "cargo build --package rackwright"
        local_resource("build", build, deps = SOURCES, allow_parallel = True, labels = "setup")
        built = ["build"]

    # Named in each command, so that none can reach the developer's own cluster.
    kubeconfig = "--kubeconfig=" + state + "/apiserver/kubeconfig"
    kubectl = "kubectl " + shlex.quote(kubeconfig)
    rackwright = shlex.quote(binary)
    hosts = state + "/hosts.yaml"

    run_apiserver(state, ports, kubeconfig)
    local_resource("certificates", [binary, "pki", "init", state + "/pki"], resource_deps = built, labels = "setup")
    local_resource(
        "crds",
        # `kubectl wait` fails on a CRD that has no conditions yet.
        ("%s crds | %s apply --server-side -f - && for try in $(seq 20); do " +
         "%s wait --for=condition=Established crd --all && exit; sleep 1; done; exit 1") %
        (rackwright, kubectl, kubectl),
        deps = [binary],
        resource_deps = built + ["apiserver"],
        labels = "setup",
    )
    for name in PARTS:
        run_part(name, binary, state, ports)

    # It is not restarted with the parts: a new simulator is a new rack, with blank disks.
    simulate = [binary, "sim", "--hosts=" + settings["hosts"], "--manifests=" + hosts]
    simulate += ["--listen=" + loopback(ports["simulator", "redfish"]), "--boot-image=" + state + "/boot-image"]
    local_resource(
        "simulator",
        cmd = ["rm", "-f", hosts],
        serve_cmd = simulate,
        resource_deps = ["certificates"],
        readiness_probe = ready_when(exec = exec_action(["test", "-s", hosts])),
        labels = "setup",
    )
    enrol = "%s apply -f %s" % (kubectl, shlex.quote(hosts))
    if config.tilt_subcommand == "ci":
        available = shlex.quote("--for=jsonpath={.status.provisioning.state}=available")
        enrol += " && %s wait baremetalhosts --all --timeout=5m %s" % (kubectl, available)
    local_resource("hosts", enrol, resource_deps = PARTS.keys(), labels = "setup")

    print("To look around, in another shell:")
    print("  export KUBECONFIG=" + shlex.quote(state + "/apiserver/kubeconfig"))
    print("  export RACKWRIGHT_DATA_DIR=" + shlex.quote(state))
    print("  export RACKWRIGHT_SERVER=" + loopback(ports["inventory", "listen"]))
    print("  open http://%s, with a token from %s/dashboard" % (loopback(ports["dashboard", "dashboard-listen"]), state))
    print("  kubectl get baremetalhosts")
    print("  %s get hosts" % rackwright)
    print("  %s get claims --server %s" % (rackwright, loopback(ports["maintenance", "listen"])))
    print("  %s get firmware --server %s" % (rackwright, loopback(ports["firmware", "listen"])))
    print("  %s get sriovnetworks --server %s" % (rackwright, loopback(ports["network", "listen"])))
    print("  %s get specialresources --server %s" % (rackwright, loopback(ports["chart", "listen"])))
    print("  %s get hcivms --server %s" % (rackwright, loopback(ports["machine", "listen"])))
    print("  %s get rollouts --server %s" % (rackwright, loopback(ports["rollout", "listen"])))

version_settings(check_updates = False, constraint = ">=0.33.0")

SETTINGS = read_settings()

if SETTINGS["local"]:
    run_locally(SETTINGS)
else:
    deploy_to_cluster()
