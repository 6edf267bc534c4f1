-- The meter and the progress: both window bars, the status line and the User events.
local state = require("baton.state")

local M = {}

function M.emit(name, data)
  data = vim.tbl_extend("keep", data or {}, { session = state.id })
  vim.api.nvim_exec_autocmds("User", { pattern = "Baton" .. name, data = data, modeline = false })
end

---Text made safe for a status line, where `%` starts an item that can run code.
local function item(text, group)
  text = text:gsub("%c+", " "):gsub("%%", "%%%%")
  return group and ("%%#%s#%s%%*"):format(group, text) or text
end
M.item = item

---Shortens text at its end. A status line would cut off its start.
function M.fit(text, width)
  if vim.fn.strdisplaywidth(text) <= width then return text end
  return vim.fn.matchstr(text, ("^.*\\%%<%dv"):format(math.max(width + 1, 2))) .. "…"
end

function M.bar(left, right) return (" %%<%s%%=  %s "):format(left, right) end

---@return string? text nil when nothing is running
function M.activity()
  local doing = ({ replying = "Replying…", compacting = "Compacting…" })[state.session.state]
  return state.question and "Approval needed" or select(2, next(state.progress)) or doing
end

function M.line()
  local activity, meter = M.activity(), state.usage and state.usage.label
  return item(activity and meter and activity .. " · " .. meter or activity or meter or "")
end

local bars = {}

function bars.baton(width)
  local title, usage = state.session.title or "", state.usage or { label = "", threshold = 0 }
  local near = usage.threshold > 0 and usage.used > 0.85 * usage.threshold
  title = M.fit(title ~= "" and title or "Baton", width - vim.fn.strdisplaywidth(usage.label) - 4)
  return M.bar(item(title, "BatonTitle"), item(usage.label, near and "BatonWarning" or nil))
end

function bars.batonprompt()
  local model = state.session.readOnly and "Read-only" or state.session.model
  local left, hint = item(model == "" and "No model" or model or "", "BatonMuted"), "Enter sends · g? help"
  if M.activity() then
    left = item(M.activity(), state.question and "BatonWarning" or "BatonInfo")
    hint = state.question and "Enter reviews" or "Esc cancels"
  end
  for _, file in ipairs(state.attachments) do
    local lines = file.startLine and (":%d-%d"):format(file.startLine, file.endLine) or ""
    left = left .. item("  + " .. vim.fs.basename(file.path) .. lines, "BatonKey")
  end
  return M.bar(left, item(hint, "BatonMuted"))
end

function M.refresh()
  for _, win in ipairs(vim.api.nvim_list_wins()) do
    local bar = bars[vim.bo[vim.api.nvim_win_get_buf(win)].filetype]
    if bar then vim.wo[win][0].winbar = bar(vim.api.nvim_win_get_width(win)) end
  end
  vim.cmd("redrawstatus!")
  M.emit("Status", { state = state.session.state, activity = M.activity(), usage = state.usage })
end

function M.on_progress(params, context)
  vim.lsp.handlers["$/progress"](nil, params, context) -- adds the title, and tells progress plugins
  local text = vim.trim(("%s %s"):format(params.value.title or "", params.value.message or ""))
  state.progress[params.token] = params.value.kind ~= "end" and text or nil
  M.refresh()
end

return M
