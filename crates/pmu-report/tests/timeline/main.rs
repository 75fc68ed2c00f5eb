//! The timeline, and the two formats that draw it, in the programs that read them.

mod html;
mod overview;
mod perfetto;
mod scene;
mod viewer;
