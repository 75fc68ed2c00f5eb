//! Each cost, its budget, and its peer's figure. docs/figures.md says what they measure.

use std::fmt;

use Budget::{AtLeast, AtMost, Open, Under};

pub struct Cost {
    pub key: &'static str,
    pub budget: Budget,
    pub peer: &'static str,
    /// For a ceiling that is not met, the figure that must not be passed meanwhile.
    pub reached: Option<u32>,
}

impl Cost {
    /// It is still reported as missed, and the run fails if the figure grows past `reached`.
    const fn missed(self, reached: u32) -> Self {
        Self { reached: Some(reached), ..self }
    }
}

#[derive(Clone, Copy)]
pub enum Budget {
    AtMost(u32),
    Under(u32),
    AtLeast(u32),
    /// Reported, with no budget.
    Open,
}

impl Budget {
    pub fn allows(self, figure: f64) -> bool {
        match self {
            AtMost(ceiling) => figure <= ceiling.into(),
            Under(limit) => figure < limit.into(),
            AtLeast(floor) => figure >= floor.into(),
            Open => true,
        }
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            AtMost(ceiling) => write!(f, "<= {ceiling}"),
            Under(limit) => write!(f, "< {limit}"),
            AtLeast(floor) => write!(f, ">= {floor}"),
            Open => Ok(()),
        }
    }
}

const fn cost(key: &'static str, budget: Budget, peer: &'static str) -> Cost {
    Cost { key, budget, peer, reached: None }
}

pub const CALLS: &[Cost] = &[
    cost("dwt_measure_instructions", AtMost(75), "ep-dwt: 76; perf_counter: 85"),
    cost("m55_measure_instructions", AtMost(370), "perf_counter: 378, for 3 events"),
    cost("u55_measure_instructions", AtMost(330), ""),
    cost("readme_measure_instructions", AtMost(330), ""),
    cost("dwt_table_region_instructions", AtMost(130), "a bare delta with no table: 76")
        .missed(174),
    cost("m55_table_region_instructions", AtMost(320), "a bare delta with no table: 378"),
    cost("u55_table_region_instructions", AtMost(270), "Arm's ML kit: 10,309"),
    cost("dwt_recorded_region_instructions", AtMost(190), "SystemView: 200, with no table")
        .missed(243),
    cost("m55_recorded_region_instructions", AtMost(400), ""),
    cost("dwt_traced_region_instructions", AtMost(100), "SystemView: 200").missed(160),
    cost("dwt_nested_pair_instructions", Open, ""),
    cost("systick_reading_instructions", Open, ""),
    cost("dwt_profile_region_instructions", Open, ""),
    cost("dwt_profile_poll_instructions", Open, ""),
    cost("poll_over_region_instructions", AtMost(40), "dwt_recorded_region_instructions"),
    cost("dwt_profile_task_instructions", Open, ""),
    cost("dwt_table_switch_instructions", AtMost(56), "perf_counter: 113"),
    cost("m55_table_switch_instructions", AtMost(110), ""),
    cost("npu_totals_hooks_instructions", AtMost(400), "ExecuTorch: 245"),
    cost("inferences_hooks_instructions", AtMost(450), "Arm's monitor: 899"),
    cost("inferences_tick_instructions", AtMost(90), "Arm's monitor: 735").missed(93),
    cost("inferences_hooks_masked_instructions", AtMost(250), "SystemView: 111"),
    cost("inferences_tick_masked_instructions", AtMost(250), "SystemView: 111"),
    cost("m55_recorded_region_masked_instructions", AtMost(250), "").missed(332),
    cost("dwt_table_region_inside_instructions", Under(50), ""),
    cost("m55_table_region_inside_instructions", Under(50), "").missed(65),
    cost("dwt_recorded_region_inside_instructions", Under(50), ""),
    cost("m55_recorded_region_inside_instructions", Under(50), "").missed(65),
    cost("dwt_flash_bytes", AtMost(1000), "perf_counter: 696").missed(1560),
    cost("dwt_table_flash_bytes", AtMost(3000), "SystemView: 3,156").missed(11_150),
    cost("inferences_flash_bytes", AtMost(4000), "Arm's monitor: 2,640").missed(14_400),
    cost("readme_flash_bytes", Open, ""),
    cost("u55_table_flash_bytes", Open, ""),
    cost("u55_table_ram_bytes", Open, ""),
];

pub const C: &[Cost] = &[
    cost("c_hooks_both_instructions", AtMost(450), "Arm's monitor: 899"),
    cost("c_hooks_stream_bytes", AtMost(128), "Arm's monitor: 96"),
    cost("c_hooks_flash_bytes", AtMost(4500), "Arm's monitor: 2,640").missed(14_450),
    cost("c_listen_both_instructions", AtMost(245), "ExecuTorch's own monitor: 245").missed(274),
    cost("c_listen_recorded_instructions", Open, ""),
    cost("c_dwt_recorded_instructions", AtMost(200), "SystemView: 200").missed(272),
    cost("c_dwt_span_bytes", AtMost(24), "SystemView: 7"),
    cost("c_m55_span_bytes", AtMost(48), ""),
    cost("c_dwt_flash_bytes", AtMost(4500), "SystemView: 3,156").missed(18_950),
    cost("c_dwt_recorded_inside_instructions", Open, ""),
    cost("c_m55_recorded_inside_instructions", Open, ""),
    cost("c_sample_instructions", AtMost(134), "Rust: inferences_tick_instructions"),
    cost("c_idle_tick_instructions", AtMost(28), ""),
    cost("c_region_instructions", AtMost(1020), "Rust: u55_table_region_instructions"),
    cost("c_region_recorded_instructions", AtMost(1720), "Rust: region_recorded_instructions"),
    cost("c_summary_flash_bytes", AtMost(28_600), ""),
    cost("c_npu_regions_flash_bytes", AtMost(26_000), ""),
    cost("c_cpu_regions_flash_bytes", AtMost(31_300), ""),
    cost("c_chosen_events_flash_bytes", Open, ""),
    cost("c_cpu_events_flash_bytes", Open, ""),
    cost("c_hooks_ram_bytes", AtMost(18_700), "the ring: 16,512"),
    cost("c_npu_regions_ram_bytes", AtMost(25_300), ""),
    cost("c_setup_stack_bytes", Under(800), ""),
    cost("c_hooks_stack_bytes", AtMost(700), ""),
    cost("c_region_stack_bytes", AtMost(400), ""),
    cost("c_output_stack_bytes", AtMost(1800), ""),
];

pub const TARGETS: &[Cost] = &[
    cost("ethosu_snapshot_instructions", AtMost(28), "Arm's C driver: 57; 20 with LTO"),
    cost("ethosu_snapshot_bus_accesses", AtMost(9), "Arm's C driver: 7, and it can tear"),
    cost("ethosu_sample_instructions", AtMost(85), "Arm's monitor: 721; 608 with LTO"),
    cost("ethosu_sample_bytes", AtMost(42), "Arm's monitor: 96"),
    cost("ethosu_monitor_flash_bytes", Open, "Arm's whole image: 2,220; 1,628 with LTO"),
    cost("event_recorder_sample_instructions", AtMost(280), "Arm's monitor: 721; 608 with LTO"),
    cost("cci_snapshot_instructions", AtMost(26), "floor: 10 loads and their stores"),
    cost("cci5xx_snapshot_instructions", AtMost(50), "floor: 16 loads and 9 stores"),
    cost("armv8m_snapshot_instructions", AtMost(46), "floor: 15 loads and 8 stores"),
    cost("armv8m_unchained_snapshot_instructions", AtMost(46), "floor: 11 loads and 12 stores"),
    cost("dwt_snapshot_instructions", Open, "floor: 11, of which the call is 6"),
    cost("aarch32_snapshot_instructions", AtMost(52), "floor: 10 reads and 16 stores"),
    cost("pmuv2_snapshot_instructions", AtMost(64), "floor: 10 reads, 6 selections, 9 stores"),
    cost("pmuv3_save_instructions", AtMost(100), "floor: 22 reads and their stores"),
    cost("pmuv3_restore_instructions", AtMost(100), "floor: 24 writes and their loads"),
    cost("pmuv3_pmcr_read_instructions", AtMost(1), "floor: 1"),
    cost("pmuv3_cycles_read_instructions", AtMost(1), "floor: 1"),
    cost("pmuv3_event_read_instructions", Open, "floor: 1, with no check that it exists"),
    cost("pmuv3_read_register_instructions", Open, "floor: 1, with no check of the core"),
    cost("dwt_read_over_access_instructions", AtMost(0), ""),
    cost("armv8m_read_over_access_instructions", AtMost(0), ""),
    cost("unused_event_names_in_flash", AtMost(0), ""),
    cost("pmuv3_probe_instructions", AtMost(5), "floor: 5 with memory barriers"),
    cost("pc_sample_instructions", AtMost(60), ""),
    cost("pc_histogram_instructions", AtMost(140), ""),
    cost("event_lookup_flash_bytes", Open, ""),
    cost("ethosu_monitor_off_flash_bytes", Open, ""),
    cost("ethosu_sample_1k_ring_instructions", Open, ""),
    cost("ethosu85_sample_instructions", Open, ""),
    cost("ethosu85_snapshot_instructions", Open, ""),
    cost("ethosu_poll_instructions", Open, ""),
    cost("ethosu_span_instructions", Open, ""),
    cost("pc_stack8_sample_instructions", Open, ""),
    cost("region_depth_8_instructions", Open, ""),
    cost("region_recorded_instructions", Open, ""),
    cost("region_64_names_instructions", Open, ""),
    cost("region_depth_32_instructions", Open, ""),
    cost("region_recursive_depth_32_instructions", Open, ""),
    cost("region_switch_32_open_instructions", Open, ""),
    cost("multiplexer_rotate_instructions", Open, ""),
    cost("measure_repeated_instructions", Open, ""),
    cost("tap_sample_instructions", Open, ""),
    cost("pc_weighted_instructions", Open, ""),
    cost("software_event_instructions", Open, ""),
    cost("software_event_ignored_instructions", Open, ""),
    cost("cci_log_line_instructions", Open, ""),
    cost("drain_word_instructions", Open, ""),
    cost("drain_flash_bytes", Open, ""),
    cost("ethosu_sample_stack_bytes", Open, ""),
    cost("ethosu_poll_stack_bytes", Open, ""),
    cost("tap_sample_stack_bytes", Open, ""),
    cost("inference_hooks_stack_bytes", Open, ""),
    cost("region_stack_bytes", Open, ""),
    cost("multiplexer_rotate_stack_bytes", Open, ""),
    cost("pc_sample_stack_bytes", Open, ""),
    cost("pc_stack8_sample_stack_bytes", Open, ""),
    cost("pc_histogram_stack_bytes", Open, ""),
    cost("pc_weighted_stack_bytes", Open, ""),
    cost("sampler_setup_stack_bytes", Under(800), "").missed(968),
    cost("profiler_setup_stack_bytes", Open, ""),
    cost("shared_setup_stack_bytes", Under(800), ""),
    cost("inference_setup_stack_bytes", Under(800), ""),
    cost("multiplexer_setup_stack_bytes", Open, ""),
    cost("measure_repeated_stack_bytes", Open, ""),
    cost("drain_stack_bytes", Open, ""),
    cost("region_table_stack_bytes", Open, ""),
    cost("pmuv3_snapshot_instructions", AtMost(44), ""),
    cost("pmuv3_poll_instructions", AtMost(350), ""),
    cost("pmuv3_span_instructions", AtMost(1460), ""),
    cost("pmuv3_measure_instructions", AtMost(2400), ""),
];

pub const HOST: &[Cost] = &[
    cost("decode_samples_per_second", AtLeast(5_000_000), "ethosu_monitor.py: about 95,000"),
    cost("report_summary_ms", AtMost(1000), ""),
    cost("report_csv_ms", AtMost(1000), ""),
    cost("report_json_ms", AtMost(1000), ""),
    cost("report_html_ms", AtMost(1000), ""),
    cost("report_perfetto_ms", AtMost(1000), ""),
    cost("report_series_ms", AtMost(1000), ""),
    cost("report_cci_log_ms", AtMost(1000), ""),
    cost("report_profile_ms", AtMost(3000), ""),
    cost("report_profile_stacks_ms", AtMost(3000), ""),
    cost("report_10m_time_factor", AtMost(15), "linear: 10"),
    cost("report_10m_peak_megabytes", AtMost(200), ""),
    cost("capture_decode_samples_per_second", Open, ""),
    cost("start_ms", Open, ""),
    cost("events_ms", Open, ""),
    cost("demo_ms", Open, ""),
    cost("report_small_ms", Open, ""),
    cost("report_small_html_bytes", AtMost(100_000), ""),
    cost("diff_ms", Open, ""),
    cost("diff_spans_ms", Open, ""),
    cost("monitor_binary_ms", Open, ""),
    cost("monitor_inferences_ms", Open, ""),
    cost("report_inferences_slowest_ms", AtMost(5000), ""),
    cost("monitor_cores_ms", Open, ""),
    cost("report_cores_slowest_ms", AtMost(5000), ""),
    cost("monitor_spans_ms", Open, ""),
    cost("report_spans_slowest_ms", AtMost(5000), ""),
    cost("monitor_layers_ms", Open, ""),
    cost("report_layers_slowest_ms", AtMost(5000), ""),
    cost("report_model_layers_ms", AtMost(2000), ""),
    cost("report_model_operations_ms", AtMost(2000), ""),
    cost("report_model_html_ms", AtMost(2000), ""),
    cost("report_model_perfetto_ms", AtMost(2000), ""),
    cost("shapes_peak_megabytes", AtMost(200), ""),
    cost("report_event_recorder_ms", Open, ""),
    cost("report_cci_text_ms", Open, ""),
    cost("report_datalog_ms", Open, ""),
    cost("report_profile_lines_ms", Open, ""),
    cost("report_profile_folded_ms", Open, ""),
    cost("report_profile_pprof_ms", Open, ""),
    cost("report_profile_flame_ms", Open, ""),
    cost("report_profile_peak_megabytes", AtMost(500), ""),
    cost("monitor_hits_ms", Open, ""),
    cost("monitor_dump_ms", AtMost(3000), ""),
    cost("monitor_dump_event_recorder_ms", Open, ""),
    cost("monitor_dump_peak_megabytes", AtMost(100), ""),
    cost("monitor_memory_ms", Open, ""),
    cost("gdb_poll_round_trips", AtMost(6), "floor: 4, to halt, find the head, read and go on"),
    cost("gdb_poll_halted_ms", AtMost(100), "floor: a millisecond for each round trip"),
    cost("gdb_event_recorder_poll_round_trips", AtMost(5), ""),
    cost("gdb_event_recorder_poll_halted_ms", Open, ""),
    cost("gdb_bulk_round_trips", AtMost(145), "floor: 128 packets"),
    cost("gdb_bulk_bytes_per_second", Open, "the stub's limit: 670,000"),
    cost("gdb_profile_round_trips", AtMost(10), ""),
    cost("gdb_stat_round_trips", Open, ""),
];

pub const LINUX: &[Cost] = &[
    cost("linux_read_instructions", AtMost(120), "papi_read_instructions"),
    cost("papi_read_instructions", Open, "PAPI_read, in the same guest"),
    cost("linux_read_system_call_instructions", Open, ""),
    cost("linux_counts_instructions", Open, ""),
    cost("record_interval_percent_of_perf", AtMost(50), "the next two rows"),
    cost("record_interval_instructions", Open, ""),
    cost("perf_stat_interval_instructions", Open, "perf stat -I, for the same events"),
];
