hone_library(store SOURCES catalog.cc history.cc store_keeper.cc uploads.cc
             LINKS hone_access hone_subjects hone_tuning_db)
