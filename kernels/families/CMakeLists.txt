hone_library(config SOURCES config.cc LINKS hone_proto hone_support)

# What families are written with.
hone_library(family SOURCES target.cc common/epilogue_plan.cc common/knob_table.cc common/knob_values.cc
                            common/operand_plan.cc common/plan_draft.cc common/quantise_plan.cc
                            common/tile_order.cc tma/explain.cc tma/knobs.cc tma/plan.cc tma/rules.cc
                            tma/spec.cc tma/tensor_maps.cc
             LINKS hone_config hone_plan hone_embedded_files)

# Each of these has the same files.
set(families cpu simt sm80 sm90 sm100)
foreach(family IN LISTS families)
  set(sources estimate.cc explain.cc family.cc knobs.cc plan.cc rules.cc)
  list(TRANSFORM sources PREPEND ${family}/)
  hone_library(family_${family} SOURCES ${sources} LINKS hone_family)
endforeach()
list(TRANSFORM families PREPEND hone_family_)
add_subdirectory(cublaslt)

hone_library(families SOURCES all_families.cc moe/family.cc moe/plan.cc neighbourhood.cc registry.cc
             LINKS hone_family hone_family_cublaslt ${families})
