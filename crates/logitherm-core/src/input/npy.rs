//! Rows of logits in a NumPy `.npy` file, read as they are needed.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    sync::Mutex,
};

use npyz::{DType, NpyHeader, Order};

use crate::{Error, Result, error::InFile};

pub(crate) struct LogitsFile {
    path: PathBuf,
    data: Data,
    pub rows: usize,
    width: usize,
    item_bytes: usize,
    big_endian: bool,
}

enum Data {
    ByRow {
        file: Mutex<File>,
        start: u64,
    },
    /// A transposed array has no row in one piece, so it is held whole.
    ByColumn(Vec<u8>),
}

impl LogitsFile {
    /// The last axis is the vocabulary. Any axes before it number the rows.
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path).in_file(path)?;
        let header = NpyHeader::from_reader(&mut file)
            .map_err(|cause| format!("this is not a .npy file: {cause}"))
            .in_file(path)?;
        let kind = match header.dtype() {
            DType::Plain(kind) => kind.to_string(),
            other => other.descr(),
        };
        let item_bytes = match kind.get(1..) {
            Some("f2") => 2,
            Some("f4") => 4,
            Some("f8") => 8,
            _ => {
                return Err(Error::file(
                    path,
                    format!("logits must be float16, float32 or float64, not {kind}"),
                ));
            }
        };
        let start = file.stream_position().in_file(path)?;
        let held = file.metadata().in_file(path)?.len().saturating_sub(start);
        let shape = header.shape();
        let needed =
            shape.iter().fold(item_bytes as u64, |bytes, &axis| bytes.saturating_mul(axis));
        if held < needed {
            return Err(Error::file(
                path,
                format!(
                    "the file is cut off: shape {shape:?} needs {needed} bytes, and it has {held}"
                ),
            ));
        }
        let Some(&width) = shape.last().filter(|_| needed > 0) else {
            return Err(Error::file(
                path,
                format!("an array of shape {shape:?} holds no row of logits"),
            ));
        };
        let data = match header.order() {
            Order::C => Data::ByRow { file: Mutex::new(file), start },
            Order::Fortran if shape.len() > 2 => {
                return Err(Error::file(
                    path,
                    "save an array of over two axes in C order, with np.ascontiguousarray",
                ));
            }
            Order::Fortran => {
                let mut bytes = Vec::new();
                file.read_to_end(&mut bytes).in_file(path)?;
                Data::ByColumn(bytes)
            }
        };
        let (rows, width) = ((needed / width) as usize / item_bytes, width as usize);
        Ok(Self {
            path: path.to_owned(),
            data,
            rows,
            width,
            item_bytes,
            big_endian: kind.starts_with('>'),
        })
    }

    /// Reads a row into `logits`. `bytes` is working memory.
    pub fn read_row(&self, row: usize, bytes: &mut Vec<u8>, logits: &mut Vec<f32>) -> Result<()> {
        bytes.resize(self.width * self.item_bytes, 0);
        match &self.data {
            Data::ByRow { file, start } => {
                let mut file = file.lock().expect("no reader panics");
                let found = file.seek(SeekFrom::Start(start + (row * bytes.len()) as u64));
                found.and_then(|_| file.read_exact(bytes)).in_file(&self.path)?;
            }
            Data::ByColumn(all) => {
                let items = all.chunks(self.item_bytes).skip(row).step_by(self.rows);
                bytes
                    .chunks_mut(self.item_bytes)
                    .zip(items)
                    .for_each(|(to, from)| to.copy_from_slice(from));
            }
        }
        if self.big_endian {
            bytes.chunks_mut(self.item_bytes).for_each(<[u8]>::reverse);
        }
        logits.clear();
        match self.item_bytes {
            2 => logits.extend(
                bytes.as_chunks().0.iter().map(|item| half::f16::from_le_bytes(*item).to_f32()),
            ),
            4 => logits.extend(bytes.as_chunks().0.iter().map(|item| f32::from_le_bytes(*item))),
            _ => logits
                .extend(bytes.as_chunks().0.iter().map(|item| f64::from_le_bytes(*item) as f32)),
        }
        Ok(())
    }
}
