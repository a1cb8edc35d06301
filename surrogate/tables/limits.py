"""The largest tables that are read. Anything larger is refused before it fills the memory."""

MOST_ROWS = 1_000_000
MOST_VALUES = 250_000_000  # in a file of arrays
MOST_TEXT_BYTES = 256_000_000
MOST_WORKBOOK_BYTES = 100_000_000  # unpacked
MOST_CELLS = 25_000_000  # in a text file or a sheet
MOST_HEADINGS = 100_000
LONGEST_LINE = 4_000_000

USE_ARRAYS = "Use fewer runs, or save them as NetCDF or zarr."
