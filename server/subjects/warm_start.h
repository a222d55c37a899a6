// What a product's search knows before its first trial.
#pragma once

#include <vector>

#include "hone/v1/job.pb.h"
#include "server/search/policy.h"
#include "server/search/search_tools.h"
#include "server/subjects/product_subject.h"
#include "server/subjects/scope.h"

namespace hone {

// With the knobs and the roughness that the families give. The problem must outlive it.
SearchPolicy::Space SpaceOf(const Problem& problem, const Target& target);

// Its hints are the problem's `outdated` top few, then its own and its neighbours' winners. It has
// learnt from those neighbours' trials. The tools, the subject and the scope must outlive it.
SearchPolicy WarmStart(const SearchTools& tools, const ProductSubject& subject, const Scope& scope,
                       const v1::Job& job, const std::vector<v1::Trial>& outdated);

}  // namespace hone
