-- Questions to the user, through `vim.ui`. Dismissing one ends the task that asked.
local chat = require("baton.chat")
local styled = require("baton.styled")
local task = require("baton.task")

local M = {}

---@generic T
---@param items T[]
---@param options {prompt: string, describe?: (fun(item: T): string), none?: string} `none` is said of an empty list.
---@return T
function M.select(items, options)
	if #items == 0 then
		chat.fail(options.none, "info")
	end
	local function format_item(item)
		return styled.one_line((options.describe or tostring)(item))
	end
	local chosen = task.wait(function(resume)
		vim.cmd.redraw() -- The built-in list freezes the screen behind it.
		vim.ui.select(items, { prompt = styled.one_line(options.prompt), format_item = format_item }, resume)
	end)
	return chosen or task.stop()
end

---Asks which file's diff to show, unless there is only one.
---@param paths string[]
---@return string
function M.file(paths)
	return #paths == 1 and paths[1] or M.select(paths, { prompt = "Show which file?" })
end

---Any answer but `action` ends the task.
---@param question string
---@param action string
function M.confirm(question, action)
	if M.select({ "Cancel", action }, { prompt = question }) ~= action then
		task.stop()
	end
end

---Returns `given` unless it is empty, and else asks.
---@param given? string
---@param options {prompt: string, default?: string, completion?: string}
---@return string
function M.text(given, options)
	if given and given ~= "" then
		return given
	end
	local answer = task.wait(function(resume)
		vim.ui.input(options, resume)
	end)
	return answer or task.stop()
end

return M
