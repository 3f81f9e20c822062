"""What an evaluation found: statistics, advice and the pages that show them."""
