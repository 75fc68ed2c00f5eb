//! Registers with typed fields. Each driver's `registers` module has the constants and their types.

use core::marker::PhantomData;

use crate::{Counter, CounterSet, Error, PmuEvent};

/// A register that its device knows as `N`, and that holds a `V`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypedRegister<N, V> {
    name: N,
    value: PhantomData<V>,
}

impl<N, V> TypedRegister<N, V> {
    /// Says that the register `name` holds a `V`.
    #[inline(always)]
    pub const fn new(name: N) -> Self {
        Self { name, value: PhantomData }
    }
}

/// A device's registers, known by names of type `N`.
///
/// Accesses are inlined, so checks that a constant register cannot fail cost nothing.
pub trait Registers<N: Copy> {
    /// The error of the register back end; `Infallible` on a target.
    type BusError;

    /// What an implementation gives [`read`](Self::read).
    fn read_bits(&mut self, name: N) -> Result<u64, Error<Self::BusError>>;

    /// What an implementation gives [`write`](Self::write).
    fn write_bits(&mut self, name: N, bits: u64) -> Result<(), Error<Self::BusError>>;

    /// Reads `register`.
    #[inline]
    fn read<V: Bits>(&mut self, register: TypedRegister<N, V>) -> Result<V, Error<Self::BusError>> {
        Ok(V::from_bits(self.read_bits(register.name)?))
    }

    /// Writes the whole of `register`.
    #[inline]
    fn write<V: Bits>(
        &mut self,
        register: TypedRegister<N, V>,
        value: V,
    ) -> Result<(), Error<Self::BusError>> {
        self.write_bits(register.name, value.to_bits())
    }

    /// Reads `register`, and writes what `change` makes of it. An interrupt can come between.
    #[inline]
    fn modify<V: Fields>(
        &mut self,
        register: TypedRegister<N, V>,
        change: impl FnOnce(V) -> V,
    ) -> Result<(), Error<Self::BusError>> {
        let value = self.read(register)?;
        self.write(register, change(value))
    }
}

/// What a register or a field holds.
pub trait Bits: Copy {
    /// The value of these bits. Those that the type has no room for are ignored.
    fn from_bits(bits: u64) -> Self;

    /// The bits of this value.
    fn to_bits(self) -> u64;
}

/// A value with fields, which can be written back as it was read.
#[diagnostic::on_unimplemented(
    message = "a register that holds `{Self}` has no fields to modify",
    note = "use `write`; a SET, CLR or overflow register acts only on the counters that it is given"
)]
pub trait Fields: Bits {}

macro_rules! bits {
    ($($type:ty: |$bits:ident| $from:expr, |$value:ident| $to:expr;)*) => {$(
        impl Bits for $type {
            #[inline]
            fn from_bits($bits: u64) -> Self {
                $from
            }

            #[inline]
            fn to_bits(self) -> u64 {
                let $value = self;
                $to
            }
        }
    )*};
}

bits! {
    bool: |bits| bits & 1 != 0, |flag| flag.into();
    u8: |bits| bits as u8, |number| number.into();
    u16: |bits| bits as u16, |number| number.into();
    u32: |bits| bits as u32, |number| number.into();
    u64: |bits| bits, |number| number;
    CounterSet: |bits| CounterSet::from_bits(bits as u32), |set| set.bits().into();
    Counter: |bits| Counter::event(bits as usize % 32).unwrap_or(Counter::CYCLES),
        |counter| counter.index() as u64;
}

/// A field holds an event's code alone, without its [`variant`](PmuEvent::variant).
impl<E: PmuEvent> Bits for E {
    #[inline]
    fn from_bits(bits: u64) -> Self {
        Self::from_code(bits as u32)
    }

    #[inline]
    fn to_bits(self) -> u64 {
        self.descriptor().code.into()
    }
}

/// A value that does not fit its field. `?` makes it an [`Error::InvalidSetting`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("{field} cannot be {value:#x}: {TOO_WIDE}")]
pub struct TooWide {
    /// The register and the field.
    pub field: &'static str,
    /// The value that was refused.
    pub value: u32,
}

const TOO_WIDE: &str = "give a value that fits the field's bits";

impl<B> From<TooWide> for Error<B> {
    fn from(TooWide { field, value }: TooWide) -> Self {
        Self::InvalidSetting { setting: field, value, remedy: TOO_WIDE }
    }
}

/// Defines each field once, as `tock-registers` fields for the driver and as methods for its users.
///
/// A field is its name, its bits as the manuals give them, its reader, its writer unless it is
/// read-only, and its type unless it is a flag.
#[doc(hidden)]
#[macro_export]
macro_rules! register_fields {
    ($(
        $(#[$about:meta])*
        $name:ident($word:ident) = $register:ident {$(
            $(#[$meaning:meta])*
            $field:ident[$high:literal $(: $low:literal)?] $get:ident $($with:ident)? $(: $type:ty)?;
        )*}
    )*) => {$(
        ::tock_registers::register_bitfields![$word, pub(crate) $register [$(
            $field OFFSET([$($low,)? $high][0]) NUMBITS(1 $(+ $high - $low)?) [],
        )*]];

        $(#[$about])*
        #[derive(Clone, Copy, Default, PartialEq, Eq)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        pub struct $name(pub $word);

        impl $name {$(
            $(#[$meaning])*
            #[inline]
            pub fn $get(self) -> $crate::register_fields!(@type $($type)?) {
                $crate::register::Bits::from_bits($register::$field.read(self.0).into())
            }

            $crate::register_fields!(@with $word $register $field $get [$($with)?] [$($type)?]);
        )*}

        impl $crate::register::Fields for $name {}

        impl $crate::register::Bits for $name {
            #[inline]
            fn from_bits(bits: u64) -> Self {
                Self(bits as $word)
            }

            #[inline]
            fn to_bits(self) -> u64 {
                self.0.into()
            }
        }

        impl ::core::fmt::Debug for $name {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                f.debug_struct(stringify!($name))$(.field(stringify!($get), &self.$get()))*.finish()
            }
        }
    )*};
    (@type) => { bool };
    (@type $type:ty) => { $type };
    (@with $word:ident $register:ident $field:ident $get:ident [] $type:tt) => {};
    (@with $word:ident $register:ident $field:ident $get:ident [$with:ident] []) => {
        #[doc = concat!("This value with another [`", stringify!($get), "`](Self::", stringify!($get), ").")]
        #[inline]
        #[must_use]
        pub fn $with(self, on: bool) -> Self {
            Self($register::$field.val(on.into()).modify(self.0))
        }
    };
    (@with $word:ident $register:ident $field:ident $get:ident [$with:ident] [$type:ty]) => {
        #[doc = concat!("This value with another [`", stringify!($get), "`](Self::", stringify!($get), "), if that fits.")]
        #[inline]
        pub fn $with(self, value: $type) -> Result<Self, $crate::register::TooWide> {
            let bits = $crate::register::Bits::to_bits(value);
            if bits > $register::$field.mask.into() {
                let field = concat!(stringify!($register), ".", stringify!($field));
                return Err($crate::register::TooWide { field, value: bits as u32 });
            }
            Ok(Self($register::$field.val(bits as $word).modify(self.0)))
        }
    };
}
