# The long run of the fault tests; docs/reliability.md describes them.
# For example: make soak SEED=7 KILLS=200 TESTFLAGS='-run Killed'
SEED ?= 1
KILLS ?= 1000
POWER_CUTS ?= 1000
CHANGES ?= 1000
CLOCK_ROUNDS ?= 20
# One in STRIDE of the writes fails. STEPS is for each worker of the load with no fault.
STRIDE ?= 1
STEPS ?= 300

SOAK_SETTINGS := SEED KILLS POWER_CUTS CHANGES CLOCK_ROUNDS STRIDE STEPS

.PHONY: soak

soak: test-tools
	$(foreach name,$(SOAK_SETTINGS),LETHE_SOAK_$(name)=$($(name))) CGO_ENABLED=0 \
		scripts/with-postgres go test -vet=off -count=1 -timeout=6h -v $(TESTFLAGS) ./internal/suite/faults/... ./internal/suite/stress
