"""Internal. Pure comparison: normalise, match lists, mask, plan a roll-out."""
