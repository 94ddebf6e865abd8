"""The reference answers, one module per topic. Private: students never see this package."""
