"""Entries as stored: finding them, showing them, their files, and receipts for them."""
