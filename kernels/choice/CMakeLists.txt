hone_library(choice SOURCES choice_index.cc ranges.cc shape_tree.cc LINKS hone_family absl::btree absl::node_hash_map)
