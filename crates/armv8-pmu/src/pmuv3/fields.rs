//! Fields of the system registers, under the architecture's names.

use tock_registers::register_bitfields;

register_bitfields![u64,
    pub CURRENT_EL [
        EL OFFSET(2) NUMBITS(2) [],
    ],
    pub MPIDR [
        AFF0_TO_2 OFFSET(0) NUMBITS(24) [],
        AFF3 OFFSET(32) NUMBITS(8) [],
    ],
    pub ID_AA64PFR0 [
        EL2 OFFSET(8) NUMBITS(4) [],
        EL3 OFFSET(12) NUMBITS(4) [],
    ],
    pub ID_AA64DFR0 [
        PMUVER OFFSET(8) NUMBITS(4) [],
        HPMN0 OFFSET(60) NUMBITS(4) [],
    ],
    pub ID_AA64DFR1 [
        PMICNTR OFFSET(36) NUMBITS(4) [],
    ],
    pub ID_PFR1 [
        VIRTUALIZATION OFFSET(12) NUMBITS(4) [],
        GENTIMER OFFSET(16) NUMBITS(4) [],
    ],
    pub ID_DFR0 [
        PERFMON OFFSET(24) NUMBITS(4) [],
    ],
    pub PMCR [
        E OFFSET(0) NUMBITS(1) [],
        D OFFSET(3) NUMBITS(1) [],
        DP OFFSET(5) NUMBITS(1) [],
        LC OFFSET(6) NUMBITS(1) [],
        LP OFFSET(7) NUMBITS(1) [],
        FZO OFFSET(9) NUMBITS(1) [],
        N OFFSET(11) NUMBITS(5) [],
    ],
    // The enable, interrupt and overflow registers.
    pub MASK [
        INSTRUCTION_COUNTER OFFSET(32) NUMBITS(1) [],
    ],
    pub PMEVTYPER [
        EVENT OFFSET(0) NUMBITS(16) [],
        M OFFSET(26) NUMBITS(1) [],
        NSH OFFSET(27) NUMBITS(1) [],
        U OFFSET(30) NUMBITS(1) [],
        P OFFSET(31) NUMBITS(1) [],
    ],
    pub PMUSERENR [
        EN OFFSET(0) NUMBITS(1) [],
        CR OFFSET(2) NUMBITS(1) [],
        ER OFFSET(3) NUMBITS(1) [],
    ],
    pub MDCR_EL2 [
        HPMN OFFSET(0) NUMBITS(5) [],
        TPMCR OFFSET(5) NUMBITS(1) [],
        TPM OFFSET(6) NUMBITS(1) [],
        HPMD OFFSET(17) NUMBITS(1) [],
        HCCD OFFSET(23) NUMBITS(1) [],
    ],
    pub MDCR_EL3 [
        TPM OFFSET(6) NUMBITS(1) [],
        ENPM2 OFFSET(7) NUMBITS(1) [],
        SPME OFFSET(17) NUMBITS(1) [],
        SCCD OFFSET(23) NUMBITS(1) [],
        MCCD OFFSET(34) NUMBITS(1) [],
        MPMX OFFSET(35) NUMBITS(1) [],
    ],
];
