//! The cell that tasks and exception handlers share.

use std::rc::Rc;

use pmu_traits::TryCell;

fn fill<T, const FILLED: bool>(cell: &TryCell<T, FILLED>, value: T) -> bool {
    cell.fill(|| Ok::<_, ()>(value)).is_some()
}

#[test]
fn only_an_empty_cell_is_filled() {
    fn check<const FILLED: bool>(mut cell: TryCell<u8, FILLED>) {
        assert!(cell.is_empty() && cell.lock().is_none() && cell.take().is_none());
        assert_eq!(cell.get_mut(), None);
        assert_eq!(cell.fill(|| Err("refused")), Some(Err("refused")));
        assert!(cell.is_empty() && fill(&cell, 1) && !cell.is_empty());
        assert_eq!(cell.fill::<()>(|| unreachable!()), None);
        assert_eq!(cell.get_mut(), Some(&mut 1));
        assert_eq!([cell.take(), cell.take()], [Some(1), None]);
    }
    check(TryCell::empty());
    let filled = TryCell::new(9);
    assert_eq!(filled.take(), Some(9));
    check(filled);
}

#[test]
fn a_second_user_is_turned_away() {
    let cell = TryCell::new(1);
    let mut first = cell.lock().unwrap();
    assert!(cell.lock().is_none() && cell.take().is_none() && !fill(&cell, 5) && !cell.is_empty());
    cell.clear();
    *first.get() += 1;
    drop(first);
    assert_eq!(cell.take(), Some(2));

    let is_turned_away = cell.fill(|| Err(cell.lock().is_none() && !fill(&cell, 5)));
    assert_eq!(is_turned_away, Some(Err(true)));
}

#[test]
fn each_value_is_dropped_once() {
    let value = Rc::new(());
    let copies = || Rc::strong_count(&value) - 1;
    let mut cell = TryCell::empty();
    cell.set(value.clone());
    cell.set(value.clone());
    assert_eq!(copies(), 1);
    cell.clear();
    cell.clear();
    assert_eq!(copies(), 0);
    fill(&cell, value.clone());
    let taken = cell.take();
    fill(&cell, value.clone());
    drop(cell);
    assert_eq!((copies(), taken.is_some()), (1, true));
}

#[test]
fn threads_never_hold_the_value_at_once() {
    static CELL: TryCell<usize, true> = TryCell::new(0);
    let add = || {
        let mut locked = CELL.lock()?;
        let before = *locked.get();
        std::hint::spin_loop();
        *locked.get() = before + 1;
        Some(())
    };
    let threads =
        [(); 2].map(|()| std::thread::spawn(move || (0..20_000).filter_map(|_| add()).count()));
    let added = threads.into_iter().map(|thread| thread.join().unwrap()).sum();
    assert_eq!(CELL.take(), Some(added));
}
