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

---The window bar of the conversation. Neovim calls it, and the next, each time it draws them.
function M.chat_bar()
  local title, usage = state.session.title or "", state.usage or { label = "", threshold = 0 }
  local near = usage.threshold > 0 and usage.used > 0.85 * usage.threshold
  title = M.fit(title ~= "" and title or "Baton", vim.fn.winwidth(0) - vim.fn.strdisplaywidth(usage.label) - 4)
  return M.bar(item(title, "BatonTitle"), item(usage.label, near and "BatonWarning" or nil))
end

function M.prompt_bar()
  local model = state.session.readOnly and "Read-only" or state.session.model
  local escape = vim.fn.mode() == "i" and "Esc " or "" -- these keys are for Normal mode
  local left = item(model == "" and "No model" or model or "", "BatonMuted")
  local hint = ("Enter sends · %sg? help"):format(escape)
  if M.activity() then
    left = item(M.activity(), state.question and "BatonWarning" or "BatonInfo")
    hint = escape .. (state.question and state.question.options[1].key .. " allows" or "Esc cancels")
  end
  for _, file in ipairs(state.attachments) do
    local lines = file.startLine and (":%d-%d"):format(file.startLine, file.endLine) or ""
    left = left .. item("  + " .. vim.fs.basename(file.path) .. lines, "BatonKey")
  end
  return M.bar(left, item(hint, "BatonMuted"))
end

function M.refresh()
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
