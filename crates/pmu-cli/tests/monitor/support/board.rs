//! A small target's memory, and the ELF files that describe it.

use object::build::elf::{Builder, SectionData};
use object::{Endianness, elf};
use pmu_capture::Ring;

use super::{npu, recorder};

/// Memory is flash and then RAM, with nothing between.
pub const FLASH: u64 = 0x2000_0000;
pub const FLASH_BYTES: usize = 0x400;
pub const RAM: u64 = FLASH + FLASH_BYTES as u64;
pub const RAM_BYTES: usize = 0x4000;

/// Where each of two rings lies in RAM, and the size of both.
pub const RING_OFFSETS: [usize; 2] = [0x140, 0x2000];
pub const RING_WORDS: usize = 1024;

const CONTROL_WORDS: usize = 16;
const INFO_OFFSET: usize = 0x100;
const STATUS_OFFSET: usize = 0x3800;
const SLOTS_OFFSET: usize = 0x3400;

pub type Ram = Vec<u8>;

fn bytes_of(words: impl IntoIterator<Item = u32>) -> Vec<u8> {
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

pub fn put(memory: &mut [u8], offset: usize, bytes: &[u8]) {
    memory[offset..][..bytes.len()].copy_from_slice(bytes);
}

fn info() -> Vec<u8> {
    let [slots, filter, status] = [SLOTS_OFFSET, 0, STATUS_OFFSET].map(|at| RAM as u32 + at as u32);
    bytes_of([0x0101_0001, recorder::SLOTS as u32, slots, filter, status, 0])
}

pub fn flash() -> Vec<u8> {
    let mut flash: Vec<u8> = (0..FLASH_BYTES).map(|offset| (offset * 7) as u8).collect();
    put(&mut flash, INFO_OFFSET, &info());
    flash
}

pub fn memory(ram: &[u8]) -> Vec<u8> {
    [&flash(), ram].concat()
}

pub fn blank_ram() -> Ram {
    vec![0; RAM_BYTES]
}

/// A ring shows safe code its words only by printing them, which it does in their order.
pub fn ring_bytes<const WORDS: usize>(ring: &Ring<WORDS>) -> Vec<u8> {
    let printed = format!("{ring:?}");
    let (words, _) = printed.split_once("listeners").unwrap();
    let mut bytes = bytes_of(words.split([' ', ',', '[', ']']).filter_map(|it| it.parse().ok()));
    assert_eq!(bytes.len(), 4 * (CONTROL_WORDS + WORDS));
    // The listeners follow the words, and no host reads them.
    bytes.resize(size_of_val(ring), 0);
    bytes
}

/// RAM after each `step` of a run of `samples` samples, with one ring for each of `cores`.
pub fn sampling(cores: &[u32], samples: usize, step: usize) -> Vec<Ram> {
    let mut moments = vec![blank_ram(); samples / step];
    for (&core, offset) in cores.iter().zip(RING_OFFSETS) {
        let mut taken = 0;
        npu::record::<RING_WORDS>(core, samples, |ring| {
            taken += 1;
            if taken % step == 0 {
                put(&mut moments[taken / step - 1], offset, &ring_bytes(ring));
            }
        });
    }
    moments
}

/// RAM after `samples` samples.
pub fn sampled(cores: &[u32], samples: usize) -> Ram {
    sampling(cores, samples, samples).remove(0)
}

/// RAM after an Event Recorder has taken `samples` samples.
pub fn recorded(samples: u32) -> Ram {
    let mut ram = blank_ram();
    for lap in recorder::stream(samples).chunks(16 * recorder::SLOTS) {
        put(&mut ram, SLOTS_OFFSET, lap);
    }
    let crc = crc::Crc::<u16>::new(&crc::CRC_16_IBM_3740).checksum(&info());
    let (state, records) = (u32::from(crc) << 16 | (samples % 256) << 8 | 1, 6 * samples);
    let status = [state, records, records, 0, 0, 25_000_000, 0, 1, 0xE1A5_276B];
    put(&mut ram, STATUS_OFFSET, &bytes_of(status));
    ram
}

/// A name, an address and a size.
pub type Symbol = (&'static str, u64, u64);

const RING_BYTES: u64 = size_of::<Ring<RING_WORDS>>() as u64;
pub const RING: Symbol = ("PMU_RING_FIRST", RAM + RING_OFFSETS[0] as u64, RING_BYTES);
pub const SECOND_RING: Symbol = ("PMU_RING_SECOND", RAM + RING_OFFSETS[1] as u64, RING_BYTES);
pub const INFO: Symbol = ("EventRecorderInfo", FLASH + INFO_OFFSET as u64, 24);

/// The board's firmware. With no symbols it is stripped.
pub fn elf(symbols: &[Symbol]) -> Vec<u8> {
    elf_of(flash(), symbols)
}

pub fn elf_of(flash: Vec<u8>, symbols: &[Symbol]) -> Vec<u8> {
    let mut file = Builder::new(Endianness::Little, false);
    (file.header.e_type, file.header.e_machine) = (elf::ET_EXEC, elf::EM_ARM);
    file.header.e_phoff = file.file_header_size();
    let mut add = |name: &'static str, kind, data| {
        let section = file.sections.add();
        (section.name, section.sh_type, section.data) = (name.into(), kind, data);
        section.sh_addralign = 4;
        section.id()
    };
    let rodata = add(".rodata", elf::SHT_PROGBITS, SectionData::Data(flash.into()));
    let bss = add(".bss", elf::SHT_NOBITS, SectionData::UninitializedData(RAM_BYTES as u64));
    add(".shstrtab", elf::SHT_STRTAB, SectionData::SectionString);
    if !symbols.is_empty() {
        add(".symtab", elf::SHT_SYMTAB, SectionData::Symbol);
        add(".strtab", elf::SHT_STRTAB, SectionData::String);
    }
    for &(name, address, bytes) in symbols {
        let symbol = file.symbols.add();
        (symbol.name, symbol.st_value, symbol.st_size) = (name.into(), address, bytes);
        symbol.section = Some(if address < RAM { rodata } else { bss });
        symbol.set_st_info(elf::STB_GLOBAL, elf::STT_OBJECT);
    }
    // LLD marks all of .rodata as strings if some of it is.
    for (id, address, bytes, flag) in
        [(rodata, FLASH, FLASH_BYTES, elf::SHF_STRINGS), (bss, RAM, RAM_BYTES, elf::SHF_WRITE)]
    {
        let section = file.sections.get_mut(id);
        (section.sh_addr, section.sh_flags) = (address, elf::SHF_ALLOC | flag);
        (section.sh_offset, section.sh_size) = (0x100 + address - FLASH, bytes as u64);
        let segment = file.segments.add_load_segment(section.p_flags(), 4);
        segment.append_section_range(section);
        segment.sections.push(id);
    }
    let mut bytes = Vec::new();
    file.write(&mut bytes).unwrap();
    bytes
}
