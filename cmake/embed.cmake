# Run with -P. Writes OUTPUT, which defines hone::EmbeddedFiles() with the text of FILES, a list of
# paths under ROOT.
set(entries "")
foreach(path IN LISTS FILES)
  file(READ ${ROOT}/${path} text)
  string(APPEND entries "    {\"${path}\", R\"hone_embed(${text})hone_embed\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"kernels/embedded_files.h\"
namespace hone {
std::span<const EmbeddedFile> EmbeddedFiles() {
  static constexpr EmbeddedFile kFiles[] = {
${entries}  };
  return kFiles;
}
}  // namespace hone
")
