"""Files of landmarks: Slicer's `.mrk.json` and `.fcsv`, TPS, and CSV."""
