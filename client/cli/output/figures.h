// Numbers and messages as people read them.
#pragma once

#include <string>

#include "hone/v1/job.pb.h"
#include "support/text.h"

namespace hone::cli {

// Three significant digits, or all those before the point: "0.0871", "12.3", "1,534".
std::string Figure(double value);

// "8.41 us", "178.2 us", "15,340 us". Always microseconds, so that a column compares at a glance.
std::string TimeText(double time_us);

// "1.04x"
std::string RatioText(double ratio);

// "9.98 mJ [9.90, 9.99] a call; the fastest ...; the baseline ..."
std::string EnergyText(const v1::Energy& energy);

// As the command line takes it.
std::string ProblemText(const v1::Problem& problem);

// "sm_90a, 132 SMs, 80 GiB", "x86-64-v3, 8 cores"
std::string ClassText(const v1::DeviceClass& device_class);

// An enum's value without its prefix: "timed out", "searching".
std::string Word(v1::Outcome outcome);
std::string Word(v1::JobState state);
std::string Word(v1::Match match);

}  // namespace hone::cli
