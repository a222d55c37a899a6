find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS arrays.cc exit_gate.cc fused.cc
                    kernel.cc layers.cc matmul.cc module.cc torch.cc tune.cc)
target_link_libraries(_core PRIVATE hone_dispatcher)
# The process may hold another Protobuf or Abseil, such as PyTorch's.
target_link_options(_core PRIVATE -Wl,--exclude-libs,ALL)
install(TARGETS _core DESTINATION hone COMPONENT python)
install(TARGETS hone honed hone-worker DESTINATION hone/bin COMPONENT python)
