PYTHON ?= python3
BIN := .venv/bin
NOVA_PYTHON ?= python3.11
PEERS_PYTHON ?= python3.12
SEEDS ?= 5
SUITES ?= ordinary scale clouds vectorpack

.PHONY: benchmark demo headroom-parity mariadb-parity moves-checked moves-parity out-of-tree parity pictures prometheus refusals round-trip test weigher-parity

demo: .venv/runs
	$(BIN)/planner report example:running-cloud
	$(BIN)/planner regret example:edge-site

pictures: .venv/ready
	$(BIN)/python -m tests.walkthroughs.pictures

test: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2

parity: .venv/ready .venv-nova/ready .venv-caracal/ready headroom-parity mariadb-parity moves-parity out-of-tree refusals round-trip weigher-parity
	for release in 2026.2 2024.1; do \
		$(BIN)/python -m tests.nova.parity --release $$release --seeds $(SEEDS) \
			$(if $(RECORDINGS),--recordings "$(RECORDINGS)") || exit 1; \
	done

headroom-parity: .venv/ready .venv-nova/ready
	for case in tests/planner/commands/capacity/nova/*; do \
		out=build/headroom/$$(basename $$case) && mkdir -p $$out && \
		.venv-nova/bin/python -m tests.nova.oracle.live $$case/instance.json \
			--conf $$case/nova.conf > $$out/expected.json || exit 1; \
	done
	HEADROOM_RECORDINGS=build/headroom $(BIN)/pytest tests/planner/commands/capacity/test_headroom.py -k real_nova

mariadb-parity: .venv/ready .venv-nova/ready
	MARIADB_NOVA=.venv-nova $(BIN)/pytest tests/openstack/test_mariadb.py

moves-checked: .venv/ready
	MOVES_SEEDS=300 $(BIN)/pytest tests/solvers/moves/test_random_clouds.py

moves-parity: .venv/ready .venv-nova/ready .venv-caracal/ready
	for name in real_nova real_nova_refusals real_nova_fits; do \
		$(BIN)/python -m tests.solvers.moves.$$name build/moves/$$name.json || exit 1; \
	done
	MOVES_RECORDINGS=build/moves $(BIN)/pytest tests/solvers/moves/test_real_nova*.py

prometheus: .venv/ready .venv-prometheus/ready
	PATH="$(CURDIR)/.venv-prometheus/usr/bin:$$PATH" $(BIN)/pytest tests/instances/importers/usage/test_real_prometheus.py

refusals: .venv/ready .venv-nova/ready .venv-caracal/ready
	.venv-nova/bin/python -m tests.nova.refusals.record build/refusals/2026.2.json.xz
	.venv-caracal/bin/python -m tests.nova.refusals.record build/refusals/2024.1.json.xz
	REFUSAL_RECORDINGS=build/refusals $(BIN)/pytest tests/nova/refusals

round-trip: .venv/ready .venv-nova/ready .venv-client/ready .venv-client-yoga/ready
	$(BIN)/python -m tests.openstack.record build/round-trip
	$(BIN)/python -m tests.openstack.history build/round-trip
	OPENSTACK_RECORDINGS=build/round-trip $(BIN)/pytest tests/openstack

weigher-parity: .venv/ready .venv-nova/ready .venv-caracal/ready
	.venv-nova/bin/python -m unittest tests.nova.room.in_nova
	.venv-caracal/bin/python -m unittest tests.nova.room.in_nova
	$(BIN)/python -m tests.nova.room.record build/weigher --seeds $$(seq $(SEEDS))

out-of-tree: .venv-nova/ready .venv-both/ready
	mkdir -p build/out-of-tree
	for case in weighers-1 groups-2; do \
		.venv-nova/bin/python -m tests.nova.oracle.live tests/nova/cases/$$case/instance.json \
			--conf tests/nova/out_of_tree/nova.conf > build/out-of-tree/$$case.json || exit 1; \
	done
	OUT_OF_TREE_RECORDINGS=build/out-of-tree .venv-both/bin/pytest tests/nova/out_of_tree

benchmark: .venv/ready .venv-peers/ready $(if $(filter balcon,$(SUITES)),.venv-watcher/ready) \
		$(if $(filter relieve,$(SUITES)),.venv-proxlb/ready)
	$(if $(DATA),,$(error give DATA=FOLDER, which holds the public traces))
	for suite in $(SUITES); do \
		$(BIN)/python -m tests.benchmarks $$suite --data "$(DATA)" --write || exit 1; \
	done

.venv-peers/ready: tests/benchmarks/peers/requirements.txt
	$(PEERS_PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement $< --editable .
	.venv-peers/bin/pip install --quiet --no-build-isolation pyvpsolver==3.1.4
	touch $@

.venv-watcher/ready: tests/benchmarks/peers/requirements-watcher.txt
	$(NOVA_PYTHON) -m venv .venv-watcher
	.venv-watcher/bin/pip install --quiet --requirement $<
	touch $@

.venv-proxlb/ready: tests/benchmarks/peers/requirements-proxlb.txt
	$(PYTHON) -m venv .venv-proxlb
	.venv-proxlb/bin/pip install --quiet --requirement $<
	touch $@

# Debian's packages are only unpacked, so that no service starts. Newer releases ship promtool apart.
.venv-prometheus/ready:
	mkdir -p $(@D)
	cd $(@D) && apt-get download prometheus $$(apt-cache pkgnames promtool | grep -x promtool)
	cd $(@D) && for deb in *.deb; do dpkg --extract $$deb . || exit 1; done
	touch $@

.venv-client/ready: tests/openstack/requirements.txt
	$(PYTHON) -m venv .venv-client
	.venv-client/bin/pip install --quiet --requirement $<
	touch $@

.venv-client-yoga/ready: tests/openstack/requirements-yoga.txt
	$(NOVA_PYTHON) -m venv .venv-client-yoga
	.venv-client-yoga/bin/pip install --quiet --requirement $<
	touch $@

.venv-nova/ready: tests/nova/oracle/requirements.txt
	$(NOVA_PYTHON) -m venv .venv-nova
	.venv-nova/bin/pip install --quiet --requirement $<
	touch $@

.venv-both/ready: tests/nova/oracle/requirements.txt pyproject.toml
	$(NOVA_PYTHON) -m venv .venv-both
	.venv-both/bin/pip install --quiet --requirement $< --editable . pytest
	touch $@

.venv-caracal/ready: tests/nova/oracle/requirements-caracal.txt
	$(NOVA_PYTHON) -m venv .venv-caracal
	.venv-caracal/bin/pip install --quiet --requirement $<
	touch $@

.venv/runs: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
