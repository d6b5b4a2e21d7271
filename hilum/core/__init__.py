"""What every part needs: errors, files, tables, batches and statistics. Imports no sibling."""
