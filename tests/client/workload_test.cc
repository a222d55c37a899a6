#include "client/workloads/workload.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"

namespace hone {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Each row as "name: problem * count", or the error.
std::vector<std::string> Rows(absl::string_view text, const FieldValues& overrides = {}) {
  const absl::StatusOr<Workload> workload = ParseWorkload(text, overrides);
  if (!workload.ok()) return {std::string(workload.status().message())};
  std::vector<std::string> rows;
  for (const WorkloadRow& row : workload->rows) {
    rows.push_back(absl::StrCat(row.name, ": ", ToString(row.problem), " * ", row.count));
  }
  return rows;
}

TEST(Workload, NeedsOnlyTheShape) {
  EXPECT_THAT(Rows("m,n,k\n1,2,3\n0,5,0\n"), ElementsAre(": 1x2x3 * 1", ": 0x5x0 * 1"));
}

TEST(Workload, ReadsEveryField) {
  EXPECT_THAT(Rows("name,count,m,n,k,batch,dtype,out_dtype,layout,lda,ldb,ldd,align,epilogue,"
                   "numerics,cache\n"
                   "up,32,1,2,3,4,\"half,f16\",f32,ccc,8,16,24,16,D = acc,fast,warm\n"),
              ElementsAre("up: 1x2x3 --dtype f16 --out-dtype f32 --layout ccc --batch 4 --lda 8 "
                          "--ldb 16 --ldd 24 --align 16 --numerics fast --cache warm * 32"));
}

TEST(Workload, ReadsFilesAsSpreadsheetsSaveThem) {
  for (const char* text : {
           "\xEF\xBB\xBFname,m,n,k,dtype\r\nq,16,6144,4096,f16\r\n",
           "name,m,n,k,dtype\rq,16,6144,4096,f16",
           "sep=;\nname;m;n;k;dtype\nq;16;6144;4096;f16\n;;;;\n",
           "name\tm\tn\tk\tdtype\nq\t16\t6144\t4096\tf16\n",
           "Our shapes, v2\n\nName, M , N, K, DType,\n \n# decode\nq, 16, 6144, 4096, FP16,\n\n",
           "\"dtype\",\"k\",\"n\",\"m\",\"name\"\n\"f16\",\"4,096\",\"6.144E+03\",\"16.0\",\"q\"\n",
           ",name,m,n,k,a_dtype,batch,scaling\n0,q,16,6144,4096,f16,,none\n",
       }) {
    EXPECT_THAT(Rows(text), ElementsAre("q: 16x6144x4096 --dtype f16 * 1")) << text;
  }
}

TEST(Workload, SaysWhatItIgnores) {
  const Workload workload = *ParseWorkload("name,m,n,k,dtpye\na,1,2,3,f16\nTotal,1,2,3,\n");
  EXPECT_EQ(workload.rows.size(), 1);
  EXPECT_THAT(workload.warnings,
              ElementsAre("ignoring the column \"dtpye\"", "ignoring the totals on line 3"));
  EXPECT_EQ(ParseWorkload("m,n,k,name\n1,2,3,a\n1,2,3,Total\n")->rows.size(), 1);
}

TEST(Workload, FlagsOverrideColumns) {
  EXPECT_THAT(Rows("m,n,k,a_dtype,b_dtype\n1,2,3,f16,f16\n", {{"dtype", "f32"}, {"cache", "warm"}}),
              ElementsAre(": 1x2x3 --dtype f32 --cache warm * 1"));
}

TEST(Workload, ErrorsNameTheLineAndTheCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "no line names the columns m, n and k"},
      {"1,2,3\n", "no line names the columns m, n and k"},
      {"title\nm,n,k\n\n", "no problems follow the header on line 2"},
      {"m,n,k,M\n1,2,3,4\n", "line 1: two columns are named m"},
      {"m,n,k\r\n1,2,3\r\n\r\n1,,3\r\n", "line 4: n is empty"},
      {"m,n,k\n1,2\n", "line 2: k is empty"},
      {"m,n,k\n-1,2,3\n", "line 2: m: \"-1\" is not a size"},
      {"m;n;k\n1;4.096;3\n", "line 2: n: \"4.096\" is not a size"},
      {"m,n,k\n1,4,096,3\n", "line 2: \"3\" is past the header's 3 columns"},
      {"m,n,k,batch\n1,2,3,0\n", "line 2: batch: 0 is too small"},
      {"m,n,k,count\n1,2,3,many\n", "line 2: count: \"many\" is not a size"},
      {"name,m,n,k,dtype\n\"a\nb\",1,2,3,\nc,1,2,3,int3\n", "line 4: a_dtype: unknown type"},
      {"name,m,n,k\n\"a,1,2,3\n", "line 2: a quote is never closed"},
      {"m,n,k,groups\n1,2,3,8\n", "line 2: groups: \"8\" is not supported"},
  };
  for (const auto& [text, error] : cases) EXPECT_THAT(Rows(text), ElementsAre(HasSubstr(error)));
}

TEST(Workload, FileErrorsNameTheFile) {
  EXPECT_EQ(ReadWorkload("/no/such.csv", {}).status(),
            absl::InvalidArgumentError("cannot read /no/such.csv: No such file or directory"));
  EXPECT_EQ(ReadWorkload("/", {}).status(),
            absl::InvalidArgumentError("cannot read /: Is a directory"));
  EXPECT_EQ(ReadWorkload("/dev/zero", {}).status(),
            absl::InvalidArgumentError("/dev/zero has more than 67,108,864 bytes"));
}

}  // namespace
}  // namespace hone
