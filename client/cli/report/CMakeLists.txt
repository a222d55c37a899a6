target_sources(hone_cli PRIVATE charts.cc page.cc plot.cc trial_tally.cc)
