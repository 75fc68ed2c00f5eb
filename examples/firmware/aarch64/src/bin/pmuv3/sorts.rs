//! Work to measure.

/// The same scrambled numbers each time.
pub fn shuffled() -> [u32; 1000] {
    let mut state = 1u32;
    core::array::from_fn(|_| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        state >> 8
    })
}

pub fn insertion_sort(numbers: &mut [u32]) {
    for sorted in 1..numbers.len() {
        let mut place = sorted;
        while place > 0 && numbers[place - 1] > numbers[place] {
            numbers.swap(place - 1, place);
            place -= 1;
        }
    }
}
