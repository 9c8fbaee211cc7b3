"""Stan files that users wrote: their data, their prior, and draws that were already made."""
