//! Events, offsets and fields against tables made from Arm's headers.

mod support;

use std::collections::HashMap;
use std::path::Path;

use ethosu_pmu::events::{self, NPU_ACTIVE};
use ethosu_pmu::{
    AxiFilter, Channel, Counter, EthosU, Event, Identity, Lut, PmuCounters, PmuEvent, Ports,
    Product, Register, Route, Sampled, Status,
};
use pmu_mock::mocks::MockRegisters;
use pmu_mock::{EthosUConfig, EthosUModel};
use support::{counters, measure, probe};

const PARTS: [(&str, Product, EthosUConfig); 3] = [
    ("U55", Product::U55, EthosUConfig::U55),
    ("U65", Product::U65, EthosUConfig::U65),
    ("U85", Product::U85, EthosUConfig::U85_2048),
];

fn table(name: &str) -> impl Iterator<Item = csv::StringRecord> + use<> {
    let folder = std::env::var("PMU_REFERENCE_DIR").expect("PMU_REFERENCE_DIR is not set");
    let reader = csv::Reader::from_path(Path::new(&folder).join("tables").join(name));
    reader.unwrap().into_records().map(Result::unwrap)
}

fn hex(text: &str) -> u32 {
    u32::from_str_radix(text.trim_start_matches("0x"), 16).unwrap()
}

/// One product's registers.
struct Map {
    offsets: HashMap<String, usize>,
    /// Lowest bit and width, by `REGISTER.field`.
    fields: HashMap<String, (u32, u32)>,
}

impl Map {
    fn of(part: &str) -> Self {
        let mut map = Self { offsets: HashMap::new(), fields: HashMap::new() };
        for row in table("ethos-u-registers.csv").filter(|row| &row[0] == part) {
            map.offsets.insert(row[1].into(), hex(&row[2]) as usize);
            let place = (row[4].parse().unwrap(), row[5].parse().unwrap());
            map.fields.insert(format!("{}.{}", &row[1], &row[3]), place);
        }
        map
    }

    /// The word whose `fields` hold these values.
    fn word(&self, register: &str, fields: &[(&str, u32)]) -> u32 {
        let shifted = fields.iter().map(|(field, value)| {
            let (lowest, width) = self.fields[&format!("{register}.{field}")];
            assert!(u64::from(*value) < 1 << width, "{value} does not fit {field}");
            value << lowest
        });
        shifted.sum()
    }

    #[track_caller]
    fn assert_holds(&self, model: &EthosUModel, register: &str, fields: &[(&str, u32)]) {
        assert_eq!(model.peek(self.offsets[register]), self.word(register, fields), "{register}");
    }
}

#[test]
#[ignore = "needs the reference tables; .ci/run runs it"]
fn each_product_has_exactly_arms_events() {
    for (_, product, config) in PARTS {
        let mut theirs: Vec<_> = table(&format!("{}-events.csv", product.name()))
            .map(|row| (hex(&row[1]), row[0].to_owned()))
            .filter(|(_, name)| name != "NO_EVENT")
            .collect();
        let mut ours: Vec<_> =
            events::of(product).map(|event| (event.descriptor().code, event.to_string())).collect();
        theirs.sort();
        ours.sort();
        assert_eq!(ours, theirs);

        // One of each listed code, and no other, is accepted.
        let model = EthosUModel::new(config);
        let mut npu = probe(&model);
        let accepted = (0..0x1000).filter(|&code| npu.count([Event::raw(code)]).is_ok());
        assert!(accepted.eq(theirs.iter().map(|(code, _)| *code)), "{product:?}");
    }
}

#[test]
#[ignore = "needs the reference tables; .ci/run runs it"]
fn registers_are_at_arms_offsets() {
    use Register::*;
    for (part, product, config) in PARTS {
        let map = Map::of(part);
        // Each register but those that identify the part reads as its own offset.
        let (model, pmcr) = (EthosUModel::new(config), map.offsets["PMCR"]);
        let identifying = [map.offsets["ID"], map.offsets["CONFIG"], pmcr];
        let mut bus = MockRegisters::new();
        bus.expect_read().returning(move |offset| {
            Ok(if identifying.contains(&offset) { model.peek(offset) } else { offset as u32 })
        });
        let mut npu = EthosU::probe(bus).unwrap();
        assert_eq!(npu.identification(), [config.id, config.config]);
        let at = |name: &str| map.offsets.get(name).map(|&offset| offset as u32);

        let mut registers = vec![(PmccntrHi, "PMCCNTR_HI".to_owned())];
        registers.extend([(PmccntrCfg, "PMCCNTR_CFG".into()), (PmcaxiChan, "PMCAXI_CHAN".into())]);
        let plain =
            [Pmcntenset, Pmcntenclr, Pmovsset, Pmovsclr, Pmintset, Pmintclr, Pmccntr, Pmclut];
        registers.extend(plain.map(|register| (register, format!("{register:?}").to_uppercase())));
        for counter in Counter::events() {
            registers.push((Pmevcntr(counter), format!("PMEVCNTR{}", counter.index())));
            registers.push((Pmevtyper(counter), format!("PMEVTYPER{}", counter.index())));
        }
        for name in map.offsets.keys().filter(|name| name.starts_with("PM") && *name != "PMCR") {
            assert!(registers.iter().any(|(_, ours)| ours == name), "{name} is out of reach");
        }
        for (register, name) in registers {
            assert_eq!(npu.read_register(register).ok(), at(&name), "{product:?} {name}");
        }

        assert_eq!(
            [npu.qread().ok(), npu.context().ok().map(|[_, status]| status)],
            [at("QREAD"), at("STATUS")]
        );
        let stream = npu.command_stream().unwrap().unwrap();
        let words = [stream.address as u32, (stream.address >> 32) as u32, stream.bytes];
        assert_eq!(words, ["QBASE", "QBASE_HI", "QSIZE"].map(|name| at(name).unwrap_or(0)));
    }
}

#[test]
#[ignore = "needs the reference tables; .ci/run runs it"]
fn identity_and_status_read_arms_fields() {
    for ((part, product, _), number) in PARTS.into_iter().zip(0..) {
        let map = Map::of(part);
        let architecture = [("arch_major_rev", 9), ("arch_minor_rev", 130), ("arch_patch_rev", 11)];
        let id = map.word("ID", &architecture)
            | map.word("ID", &[("version_major", 12), ("version_minor", 13)]);
        let mut config = map.word("CONFIG", &[("product", number), ("macs_per_cc", 9)]);
        if product == Product::U85 {
            config |= map.word("CONFIG", &[("num_axi_sram", 2), ("num_axi_ext", 1)]);
        }
        let identity = Identity::from_registers(id, config).unwrap();
        assert_eq!((identity.product(), identity.macs_per_cycle()), (product, 512));
        assert_eq!((identity.architecture(), identity.revision()), ((9, 130, 11), (12, 13)));
        assert_eq!(identity.ports(), if product == Product::U85 { (4, 2) } else { (1, 1) });

        let faults = ["bus_status", "cmd_parse_error", "wd_fault", "ecc_fault", "branch_fault"];
        for field in map.fields.keys().filter_map(|name| name.strip_prefix("STATUS.")) {
            let status = Status(map.word("STATUS", &[(field, 1)]));
            assert_eq!(status.is_running(), field == "state");
            assert_eq!(status.interrupt_raised(), field == "irq_raised");
            assert_eq!(status.is_resetting(), field == "reset_status");
            assert_eq!(status.end_reached(), field == "cmd_end_reached");
            assert_eq!(status.pmu_interrupt_raised(), field == "pmu_irq_raised");
            assert_eq!(status.has_fault(), faults.contains(&field));
        }
    }
}

#[test]
#[ignore = "needs the reference tables; .ci/run runs it"]
fn settings_go_to_arms_fields() {
    for (part, product, config) in PARTS {
        let (map, model) = (Map::of(part), EthosUModel::new(config));
        let is_u85 = product == Product::U85;
        let (ports, route, route_field) = match is_u85 {
            true => (Ports::P2, Route::Ext, ("AXI_SEL", 1)),
            false => (Ports::NONE, Route::Axi1Limit2, ("AXI_CNT_SEL", 2)),
        };
        let beats = Event::raw(0x182).excluding(ports);
        let table = Lut::from_fn(|[first, ..]| first);
        let filter = AxiFilter { channel: Channel::CopyWrites, route };
        let first = if is_u85 { beats.combined(table) } else { beats };
        let stop = ethosu_pmu::events::NPU_IDLE.excluding(ports);
        let events = [Event::cycles_between(NPU_ACTIVE, stop), first.filtered(filter)];
        let mut counters = counters(&model, events);
        let npu = counters.pmu_mut();
        npu.obey_stream_mask(true);

        let holds = |register, fields: &[_]| map.assert_holds(&model, register, fields);
        measure(&mut counters, || {
            let counters = product.event_counters() as u32;
            holds("PMCR", &[("cnt_en", 1), ("mask_en", 1), ("num_event_cnt", counters)]);
            holds("PMCNTENSET", &[("EVENT_CNT_0", 1), ("CYCLE_CNT", 1)]);
            holds("PMCAXI_CHAN", &[("CH_SEL", 9), route_field, ("BW_CH_SEL_EN", 1)]);
            let edges = [("CYCLE_CNT_CFG_START", 0x23), ("CYCLE_CNT_CFG_STOP", 0x20), ("E2", 1)];
            holds("PMCCNTR_CFG", &edges[..2 + usize::from(is_u85)]);
            holds("PMEVTYPER0", &[("EV_TYPE", 0x182), ("D2", 1)][..1 + usize::from(is_u85)]);
            if is_u85 {
                holds("PMCLUT", &[("PCM_LUT_EN_0", 1), ("PMC_LUT_0", 0xAAAA)]);
            }
        });
        holds("CMD", &[("clock_q_enable", 1), ("power_q_enable", 1)]);
    }
}
