hone_library(config SOURCES config.cc LINKS hone_proto hone_support)

# What families are written with.
hone_library(family SOURCES epilogue_plan.cc explanation.cc knob_values.cc operand_plan.cc
                            strip_config.cc strip_plan.cc strip_rules.cc target.cc tensor_maps.cc
                            tile_order.cc
             LINKS hone_config hone_launch hone_embedded_files)

set(families
  cpu
  cublaslt
  simt
  sm80
  sm90
  sm100
)
foreach(family IN LISTS families)
  add_subdirectory(${family})
endforeach()
list(TRANSFORM families PREPEND hone_family_)

hone_library(families SOURCES all_families.cc neighbourhood.cc registry.cc LINKS hone_family ${families})
