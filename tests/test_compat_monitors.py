"""Programs written for calibrax's monitors. GPUs and energy are on a mock and a fake sysfs tree."""

import threading
import time

import jax.numpy as jnp
import numpy as np
import pytest
from pytest import approx

import rooftrace as rt
from rooftrace import _jax
from rooftrace.compat.calibrax import (
    CarbonTracker,
    EnergyMonitor,
    GPUMemoryProfiler,
    GPUProfilerProtocol,
    MemoryOptimizer,
    ResourceMonitor,
)
from support import fresh_memory, spike

pytestmark = pytest.mark.slow

MB = 2**20


@pytest.fixture
def machine(machine, monkeypatch):
    """The adapters see only its sensors."""
    monitor = rt.monitor

    def on_it(**options):
        return monitor(sysfs=machine.sysfs, nvml=machine.nvml, **options)

    monkeypatch.setattr(rt, "monitor", on_it)
    return machine


def one_gpu(machine, **more):
    memory = {"used_bytes": 1024 * MB, "total_bytes": 4096 * MB}
    clocks = {"sm_mhz": 1980, "memory_mhz": 2619}
    return machine.nvidia_gpus(utilization=80, power_limit_mw=700_000, **memory, **clocks, **more)


def test_the_resource_monitor_sees_a_spike_and_growth():
    monitor = ResourceMonitor(sample_interval_sec=0.1)
    assert (monitor.samples, monitor.summary.num_samples) == ([], 0)
    start = time.perf_counter()
    with monitor as entered:
        spike(200 * MB)
        kept = fresh_memory(50 * MB)
        time.sleep(0.15)
    summary, samples = entered.summary, monitor.samples
    assert summary.peak_rss_mb - samples[0].rss_mb == approx(200, abs=20)
    assert summary.memory_growth_mb == approx(len(kept) / MB, abs=15)
    assert summary.mean_rss_mb < summary.peak_rss_mb and summary.duration_sec >= 0.15
    assert summary.num_samples == len(samples) >= 2 and samples[0].timestamp >= start
    assert (summary.mean_gpu_util, summary.peak_gpu_mem_mb) == (None, None)


def test_our_gpu_profiler_gives_the_drivers_figures(machine):
    one_gpu(machine)
    profiler = GPUMemoryProfiler()
    assert profiler.has_gpu and isinstance(profiler, GPUProfilerProtocol)
    assert profiler.get_memory_usage() == {
        "gpu_memory_used_mb": 1024,
        "gpu_memory_total_mb": 4096,
        "gpu_memory_utilization": 0.25,
    }
    assert profiler.get_utilization() == approx(80)
    assert profiler.get_clock_info() == approx({"gpu_clock_mhz": 1980, "mem_clock_mhz": 2619})
    assert profiler.get_power_info() == approx({"power_draw_w": 100, "power_limit_w": 700})
    with ResourceMonitor(gpu_profiler=profiler) as monitor:
        pass
    found = monitor.summary
    assert (found.mean_gpu_util, found.peak_gpu_mem_mb) == approx((80, 1024))
    assert (found.mean_gpu_clock_mhz, found.mean_gpu_power_w) == approx((1980, 100))
    assert monitor.samples[-1].gpu_mem_mb == 1024


def test_gpu_memory_is_the_allocators_once_jax_has_started(machine, monkeypatch):
    one_gpu(machine)
    jnp.ones(1)
    held = {"bytes_in_use": 10 * MB, "peak_bytes_in_use": 20 * MB, "bytes_limit": 100 * MB}
    monkeypatch.setattr(_jax, "allocator_statistics", lambda: {"gpu:0": held})
    assert list(GPUMemoryProfiler().get_memory_usage().values()) == approx([10, 100, 0.1])


def test_without_a_gpu_its_figures_are_left_out(machine):
    profiler = GPUMemoryProfiler()
    assert not profiler.has_gpu and profiler.get_memory_usage().get("gpu_memory_used_mb", -1) == -1
    with ResourceMonitor(gpu_profiler=profiler) as monitor:
        pass
    assert (monitor.summary.mean_gpu_util, monitor.summary.peak_gpu_mem_mb) == (None, None)


def test_a_users_own_profiler_is_polled_and_may_lack_methods():
    class Sensor:
        polls, enough = 0, threading.Event()

        def get_utilization(self):
            return 42

        def get_memory_usage(self):
            self.polls += 1
            if self.polls == 3:
                self.enough.set()
            return {"gpu_memory_used_mb": 100 * self.polls}

        def get_clock_info(self):
            raise OSError("no clock")

    sensor, threads = Sensor(), threading.active_count()
    with ResourceMonitor(0.01, sensor) as monitor:
        assert sensor.enough.wait(30)
    found = monitor.summary
    assert (found.mean_gpu_util, found.peak_gpu_mem_mb) == (42, 100 * sensor.polls)
    assert (found.mean_gpu_clock_mhz, found.mean_gpu_power_w) == (None, None)
    assert monitor.samples[0].gpu_mem_mb == 100 and monitor.samples[-1].gpu_mem_mb >= 300
    assert threading.active_count() == threads


def test_a_pattern_of_readings_shows_a_leak_or_a_full_device(machine):
    analyze = GPUMemoryProfiler().analyze_memory_pattern
    assert analyze([{}, {}, {"gpu_memory_used_mb": 500}]) == []
    assert "leak" in analyze([{"gpu_memory_used_mb": mb} for mb in (0, 20, 40)])[0]
    assert "95%" in analyze([{"gpu_memory_utilization": 0.95}])[0]


def test_a_pipelines_temporary_is_in_its_peak():
    analyze = MemoryOptimizer().analyze_pipeline_memory
    found = analyze(lambda n: np.ones(n).sum(), 50_000_000)
    assert found.peak_usage_mb == approx(381, abs=20)
    assert found.peak_memory_mb == approx(found.baseline_memory_mb + found.peak_usage_mb)
    assert found.memory_efficiency > 0.9 and found.suggestions == ()

    kept = []
    found = analyze(lambda n: kept.append(np.ones(n)), 10_000_000)
    assert len(kept) == 1 and found.retained_memory_mb == approx(76, abs=10)
    assert "stayed after the call" in found.suggestions[0]


def test_a_pipeline_that_fails_gives_none_and_the_reason(caplog):
    assert MemoryOptimizer().analyze_pipeline_memory(int, "ten") is None
    assert "invalid literal" in caplog.text


def test_energy_covers_every_package_and_gpu(machine):
    zones = [machine.zone(f"intel-rapl:{n}", f"package-{n}") for n in range(2)]
    one_gpu(machine)
    with EnergyMonitor(sample_interval_sec=0.1) as monitor:
        time.sleep(0.25)
        for zone in zones:
            zone.set(energy_uj=3_000_000)
    found = monitor.summary
    assert found.total_cpu_energy_joules == monitor.samples[-1].cpu_energy_joules == approx(6)
    assert found.total_gpu_energy_joules == approx(100 * found.duration_sec, rel=0.01)
    assert found.total_combined_energy_joules == approx(6 + found.total_gpu_energy_joules)
    assert (found.mean_gpu_power_watts, found.peak_gpu_power_watts) == approx((100, 100))


def test_without_sensors_energy_is_none(machine):
    with EnergyMonitor() as monitor:
        time.sleep(0.01)
    found = monitor.summary
    assert found.total_cpu_energy_joules is found.total_gpu_energy_joules is None
    assert found.total_combined_energy_joules is None and found.duration_sec >= 0.01


def test_carbon_is_the_energy_at_the_countrys_intensity(machine):
    def track(**options):
        zone = machine.zone("intel-rapl:0", "package-0")
        with CarbonTracker(**options) as tracker:
            zone.set(energy_uj=3_600_000)
        return tracker.result()

    world, usa, france = track(), track(country_iso_code="USA"), track(country_iso_code="FRA")
    assert (world.energy_consumed_kwh, world.emissions_kg_co2) == approx((1e-6, 0.475e-6))
    assert (world.country_iso_code, usa.country_iso_code) == (None, "USA")
    assert 0.3e-6 < usa.emissions_kg_co2 < 0.45e-6 and france.emissions_kg_co2 < 0.1e-6
    with pytest.raises(ValueError, match="XYZ"):
        track(country_iso_code="XYZ")
